"""A chain of multiplies: the same bytes every time, and as much arithmetic as we like."""

import torch

from labs.authoring import Experiment

# Doubling would overflow float32 after 128 repeats. This costs the same and stays finite.
FACTOR = 1.001


def multiplies(repeats):
    def run(x):
        for _ in range(repeats):
            x = x * FACTOR
        return x

    return run


def fuse(function):
    # fullgraph: fail loudly instead of falling back to eager mode.
    return torch.compile(function, fullgraph=True, dynamic=False)


chain = Experiment()


@chain.inputs
def floats(n, device):
    return (torch.rand(n, device=device),)


@chain.variant
def fused(repeats):
    return fuse(multiplies(repeats))


@chain.variant
def eager(repeats):
    return multiplies(repeats)


pairs = Experiment()


@pairs.inputs
def more_floats(n, device):
    return (torch.rand(n, device=device),)


@pairs.variant
def multiply(repeats):
    return fuse(multiplies(repeats))


@pairs.variant
def multiply_add(repeats):
    def run(x):
        for _ in range(repeats):
            x = x * FACTOR + 0.001
        return x

    return fuse(run)


width = Experiment()


@width.inputs
def wide_or_narrow(n, variant, device):
    return (torch.rand(n, device=device, dtype=getattr(torch, variant)),)


@width.variant
def float32(repeats):
    return fuse(multiplies(repeats))


@width.variant
def float16(repeats):
    return fuse(multiplies(repeats))
