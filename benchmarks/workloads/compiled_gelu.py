"""A compiled chain of cheap pointwise operations."""

import torch


@torch.compile
def fused(x):
    return 0.5 * x * (1 + torch.tanh(0.79788 * (x + 0.044715 * x**3)))


def inputs(device):
    return (torch.randn(2**27, device=device),)


def run(x):
    return fused(x)
