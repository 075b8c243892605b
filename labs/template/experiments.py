import torch

from labs.authoring import Experiment

adds = Experiment()


@adds.inputs
def floats(n, device):
    return (torch.rand(n, device=device),)


@adds.variant
def once():
    return lambda x: x + 1


@adds.variant
def twice():
    return lambda x: x + 1 + 1
