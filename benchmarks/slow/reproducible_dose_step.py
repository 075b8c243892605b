"""Cause: Deterministic algorithms are switched on, so trilinear interpolation becomes eight gathers and their
blends, and its backward pass sorts indices for each gather.
Fix: Leave deterministic algorithms off outside of debugging.
Reported: https://github.com/pytorch/pytorch/issues/198128
"""

from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


@contextmanager
def reproducible(enabled):
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(enabled, warn_only=True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def inputs(device):
    n, side, d = size(device, (2, 32, 32), (1, 4, 4))
    with device:
        head = nn.Sequential(nn.Conv3d(d, d, 1), nn.ReLU(), nn.Conv3d(d, d, 1))
        features, doses = torch.randn(n, d, side, side, side), torch.rand(n, d, *[2 * side] * 3)
    return head, torch.optim.SGD(head.parameters(), 1e-3), features, doses


def run(head, optimizer, features, doses, deterministic=True):
    with reproducible(deterministic):
        fine = F.interpolate(head(features), scale_factor=2, mode="trilinear")
        loss = F.mse_loss(fine, doses)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.detach()


def fixed_run(*args):
    return run(*args, deterministic=False)
