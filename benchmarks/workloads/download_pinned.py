"""Copies activations back to pinned memory."""

import torch


def inputs(device):
    return torch.randn(2**26, device=device), torch.empty(2**26).pin_memory()


def run(x, host):
    return host.copy_(x.relu(), non_blocking=True)
