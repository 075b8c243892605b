"""Sums of rows of a large table."""

import torch
import torch.nn.functional as F


def inputs(device):
    return torch.randint(2_000_000, (16384, 64), device=device), torch.randn(2_000_000, 256, device=device)


def run(bags, table):
    return F.embedding_bag(bags, table, mode="sum")
