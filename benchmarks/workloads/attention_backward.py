"""Forward and backward through causal attention."""

import torch
import torch.nn.functional as F


def inputs(device):
    return tuple(
        torch.randn(4, 16, 4096, 128, device=device, dtype=torch.bfloat16, requires_grad=True)
        for _ in range(3)
    )


def run(q, k, v):
    out = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    return torch.autograd.grad(out, [q, k, v], out)
