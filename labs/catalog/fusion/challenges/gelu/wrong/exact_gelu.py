"""The exact GELU, which differs from the tanh form in the fourth decimal place."""

import torch.nn.functional as F


def solve(x):
    return F.gelu(x)
