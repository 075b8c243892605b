"""Normalise by hand"""

import torch


def inputs(device, rows=None):
    rows = rows or (16384 if device.type == "cuda" else 2048)
    return (torch.randn(rows, 4096, device=device),)


def run(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
