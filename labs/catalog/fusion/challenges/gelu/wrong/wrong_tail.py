"""Forgets the last, partly filled block."""

import torch.nn.functional as F


def solve(x):
    out = F.gelu(x, approximate="tanh")
    if x.numel() > 1024:
        out.view(-1)[x.numel() // 1024 * 1024 :] = 0
    return out
