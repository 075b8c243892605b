"""A float64 matmul."""

import torch


def inputs(device):
    return torch.randn(4096, 4096, device=device, dtype=torch.float64), torch.randn(
        4096, 4096, device=device, dtype=torch.float64
    )


def run(a, b):
    return a @ b
