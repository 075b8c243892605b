"""Matmul-class FLOPs: 49152."""

import torch
import torch.nn.functional as F

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (R(2, 3, 16, 8),)


def run(q):
    return F.scaled_dot_product_attention(q, q, q)
