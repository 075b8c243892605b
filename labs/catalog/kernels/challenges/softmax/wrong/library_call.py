"""Leaves the work to PyTorch."""


def solve(x):
    return x.softmax(-1)
