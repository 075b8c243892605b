"""A running sum down a few long columns."""

import torch


def inputs(device):
    return (torch.randn(2**14, 32, device=device),)


def run(x):
    return x.cumsum(0)
