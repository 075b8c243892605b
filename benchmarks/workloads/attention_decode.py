"""One new token for each sequence, against a long cache."""

import torch
import torch.nn.functional as F


def inputs(device):
    cache = [torch.randn(32, 32, 4096, 128, device=device, dtype=torch.bfloat16) for _ in range(2)]
    return torch.randn(32, 32, 1, 128, device=device, dtype=torch.bfloat16), *cache


def run(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)
