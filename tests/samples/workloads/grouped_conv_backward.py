"""Matmul-class FLOPs: 82944."""

import torch
import torch.nn as nn

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (
        nn.Conv2d(6, 12, 3, groups=3, bias=False).to(device),
        R(1, 6, 10, 10).requires_grad_(),
    )


def run(m, x):
    y = m(x)
    y.sum().backward()
    return y
