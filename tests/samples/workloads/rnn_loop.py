"""Verdict on an H100: overhead."""

import torch

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (
        R(4, 64),
        R(64, 64),
    )


def run(h, w):
    for _ in range(100):
        h = torch.tanh(h @ w)
    return h
