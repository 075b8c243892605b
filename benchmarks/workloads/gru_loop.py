"""A recurrent cell, stepped from Python."""

import torch
from torch import nn


def inputs(device):
    return nn.GRUCell(128, 128, device=device), torch.randn(60, 8, 128, device=device)


def run(cell, steps):
    state = None
    for step in steps:
        state = cell(step, state)
    return state
