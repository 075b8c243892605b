"""Verdict on an H100: bandwidth."""

import torch

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (R(16384, 8192),)


def run(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
