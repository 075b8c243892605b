"""Builds tanh from an exponential, which overflows into NaN."""

import torch


def solve(x):
    e = torch.exp(2 * 0.7978845608028654 * (x + 0.044715 * x**3))
    return 0.5 * x * (1 + (e - 1) / (e + 1))
