"""Verdict on an H100: compute."""

import torch
import torch.nn.functional as F

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (
        R(8192, 4096, dtype=BF),
        R(4096, 16384, dtype=BF),
        R(16384, 4096, dtype=BF),
    )


def run(x, a, b):
    return F.gelu(x @ a) @ b
