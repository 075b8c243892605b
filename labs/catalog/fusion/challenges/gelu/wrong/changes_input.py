"""Writes the result over its input."""

import torch.nn.functional as F


def solve(x):
    return x.copy_(F.gelu(x, approximate="tanh"))
