"""Matmul-class FLOPs: 1920."""

import torch

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (
        R(48, 20),
        R(20),
    )


def run(a, v):
    return a @ v
