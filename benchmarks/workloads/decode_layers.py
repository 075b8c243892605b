"""Four tokens through large linear layers."""

import torch
import torch.nn.functional as F


def inputs(device):
    return torch.randn(4, 8192, device=device, dtype=torch.bfloat16), [
        torch.randn(8192, 8192, device=device, dtype=torch.bfloat16) / 90 for _ in range(8)
    ]


def run(x, weights):
    for weight in weights:
        x = F.linear(x, weight)
    return x
