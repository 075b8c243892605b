"""A float32 matmul, without tensor cores."""

import torch


def inputs(device):
    return torch.randn(4096, 4096, device=device), torch.randn(4096, 4096, device=device)


def run(a, b):
    return a @ b
