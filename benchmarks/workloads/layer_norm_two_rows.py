"""LayerNorm over two very long rows."""

import torch
import torch.nn.functional as F


def inputs(device):
    return (torch.randn(2, 2**22, device=device),)


def run(x):
    return F.layer_norm(x, x.shape[1:])
