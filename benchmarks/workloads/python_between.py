"""Python work between two large kernels."""

import torch


def inputs(device):
    return (torch.randn(2**25, device=device),)


def run(x):
    x = x * 2
    scale = sum(i * i for i in range(50_000))
    return x / scale
