"""A compiled chain of sines: few FLOPs by the count, but each is many instructions."""

import torch


@torch.compile
def fused(x):
    for _ in range(24):
        x = x.sin()
    return x


def inputs(device):
    return (torch.rand(2**26, device=device),)


def run(x):
    return fused(x)
