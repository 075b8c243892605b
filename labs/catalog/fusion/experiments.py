"""Two cosines in a row: one trip to memory or two."""

import torch

from labs.authoring import Experiment

cosines = Experiment()


def twice(x):
    return x.cos().cos()


@cosines.inputs
def floats(n, device):
    return (torch.rand(n, device=device),)


@cosines.variant
def single():
    return torch.cos


@cosines.variant
def eager():
    return twice


@cosines.variant
def fused():
    return torch.compile(twice, fullgraph=True, dynamic=False)


@cosines.variant
def broken():
    def run(x):
        y = x.cos()
        torch._dynamo.graph_break()  # A print(), or an `if` on a tensor, has the same effect.
        return y.cos()

    return torch.compile(run, dynamic=False)
