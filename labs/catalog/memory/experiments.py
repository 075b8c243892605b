"""Time from bytes alone."""

import torch
import torch.nn.functional as F

from labs.authoring import Experiment

functions = Experiment()


@functions.inputs
def floats(n, device):
    return (torch.randn(n, device=device),)


@functions.variant
def copy():
    return torch.clone


@functions.variant
def relu():
    return torch.relu


@functions.variant
def cos():
    return torch.cos


@functions.variant
def gelu():
    return F.gelu


sizes = Experiment()


@sizes.inputs
def floats(n, device):
    return (torch.rand(n, device=device),)


@sizes.variant
def again():
    return lambda x: x.mul_(-1)


types = Experiment()


@types.inputs
def numbers(n, variant, device):
    return (torch.randint(1, 100, (n,), device=device, dtype=getattr(torch, variant)),)


@types.variant
def float64():
    return torch.neg


@types.variant
def float32():
    return torch.neg


@types.variant
def float16():
    return torch.neg


@types.variant
def int8():
    return torch.neg


strides = Experiment()


@strides.inputs
def every_kth(n, stride, device):
    return (torch.rand(n * stride, device=device)[::stride],)


@strides.variant
def spaced():
    return lambda x: x * 2
