"""Attention with its scores written out."""

import torch


def inputs(device):
    return tuple(torch.randn(2, 16, 4096, 64, device=device, dtype=torch.bfloat16) for _ in range(3))


def run(q, k, v):
    return (q @ k.mT / 8).softmax(-1) @ v
