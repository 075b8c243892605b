"""Random rows of a large table."""

import torch
import torch.nn.functional as F


def inputs(device):
    return torch.randint(500_000, (2**18,), device=device), torch.randn(500_000, 1024, device=device)


def run(tokens, table):
    return F.embedding(tokens, table)
