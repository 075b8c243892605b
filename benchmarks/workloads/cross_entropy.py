"""The loss over a large vocabulary."""

import torch
import torch.nn.functional as F


def inputs(device):
    return torch.randn(8192, 32000, device=device), torch.randint(32000, (8192,), device=device)


def run(logits, targets):
    return F.cross_entropy(logits, targets)
