"""An int8 matmul."""

import torch


def inputs(device):
    a, b = (torch.randint(-100, 100, (8192, 8192), device=device, dtype=torch.int8) for _ in range(2))
    return a, b.T


def run(a, b):
    return torch._int_mm(a, b)
