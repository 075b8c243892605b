"""One float32 query and one head, against a very long cache."""

import torch
import torch.nn.functional as F


def inputs(device):
    return (
        torch.randn(1, 1, 1, 64, device=device),
        torch.randn(1, 1, 2**16, 64, device=device),
        torch.randn(1, 1, 2**16, 64, device=device),
    )


def run(q, k, v):
    return F.scaled_dot_product_attention(q, k, v)
