"""GroupNorm with one group, on one large image."""

import torch
import torch.nn.functional as F


def inputs(device):
    return (torch.randn(1, 32, 512, 512, device=device),)


def run(x):
    return F.group_norm(x, 1)
