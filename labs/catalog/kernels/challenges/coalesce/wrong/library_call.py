"""Leaves the work to PyTorch."""


def solve(x, y):
    return (x + y).relu()
