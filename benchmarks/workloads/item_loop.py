"""Reads a number back after every small step."""

import torch


def inputs(device):
    return (torch.randn(50, 256, device=device),)


def run(rows):
    return sum(row.square().sum().item() for row in rows)
