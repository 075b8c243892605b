"""Makes a transposed matrix contiguous."""

import torch


def inputs(device):
    return (torch.randn(16384, 8192, device=device),)


def run(x):
    return x.T.contiguous()
