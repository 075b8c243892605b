"""Softmax of one long row"""

import torch


def inputs(device, rows=1):
    return (torch.randn(rows, 2**23 // rows, device=device),)


def run(x):
    return x.softmax(-1)
