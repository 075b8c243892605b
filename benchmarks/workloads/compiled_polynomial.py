"""A compiled polynomial of high degree."""

import torch


@torch.compile
def fused(x):
    y = x
    for _ in range(300):
        y = y * x + 0.001
    return y


def inputs(device):
    return (torch.rand(2**26, device=device),)


def run(x):
    return fused(x)
