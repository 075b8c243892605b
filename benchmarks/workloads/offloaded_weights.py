"""Streams each layer's weights from the host before using them."""

import torch


def inputs(device):
    return torch.randn(64, 4096, device=device, dtype=torch.bfloat16), [
        torch.randn(4096, 4096, dtype=torch.bfloat16).pin_memory() for _ in range(6)
    ]


def run(x, weights):
    for weight in weights:
        x = x @ weight.to(x.device, non_blocking=True) / 64
    return x
