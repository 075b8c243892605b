"""Sorts many numbers."""

import torch


def inputs(device):
    return (torch.randn(2**26, device=device),)


def run(x):
    return x.sort()
