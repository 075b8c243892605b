"""Fused attention over a long sequence."""

import torch
import torch.nn.functional as F


def inputs(device):
    return tuple(torch.randn(4, 16, 8192, 128, device=device, dtype=torch.bfloat16) for _ in range(3))


def run(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)
