"""The dense gradient of a large table."""

import torch
from torch import nn


def inputs(device):
    return torch.randint(500_000, (2**16,), device=device), nn.Embedding(500_000, 1024, device=device)


def run(tokens, table):
    table.zero_grad()
    table(tokens).sum().backward()
