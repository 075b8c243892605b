"""Fills a tensor one row at a time."""

import torch


def inputs(device):
    return torch.randn(200, 512, device=device), torch.empty(200, 512, device=device)


def run(rows, out):
    for index, row in enumerate(rows):
        out[index] = row * 2
    return out
