"""Released names that nothing here uses any more. Only `table.py` leads to this module."""

import torch

PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
