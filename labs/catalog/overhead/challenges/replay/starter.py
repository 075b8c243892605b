import torch


def network(weights, x):
    for weight in weights:
        x = torch.tanh(x @ weight)
    return x


def setup(weights):
    """Runs once, and is not timed. What it returns is passed to every call of solve."""
    return weights


def solve(weights, x):
    """x is [8, width], with new values each time."""
    return network(weights, x)
