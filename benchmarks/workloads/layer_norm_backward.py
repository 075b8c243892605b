"""Forward and backward through LayerNorm."""

import torch
from torch import nn


def inputs(device):
    return nn.LayerNorm(4096, device=device), torch.randn(32768, 4096, device=device, requires_grad=True)


def run(norm, x):
    out = norm(x)
    return torch.autograd.grad(out, [x, norm.weight], out)
