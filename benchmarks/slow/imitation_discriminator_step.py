"""Cause: np.random.choice without replacement shuffles all two million row numbers to draw one batch, while
the GPU waits.
Fix: Draw with a NumPy Generator, whose cost follows the size of the batch.
Reported: https://github.com/keiohta/tf2rl/issues/126
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    rows, n, d = size(device, (2_000_000, 256, 256), (100, 8, 8))
    with device:
        model = nn.Sequential(nn.Linear(23, d), nn.Tanh(), nn.Linear(d, d), nn.Tanh(), nn.Linear(d, 1))
        demonstrations, attempts = torch.randn(rows, 23), torch.randn(n, 23)
    return model, torch.optim.Adam(model.parameters(), 3e-4, fused=True), demonstrations, attempts


def draw(rows, n):
    return np.random.choice(rows, n, replace=False)


def run(model, optimizer, demonstrations, attempts, draw=draw):
    picks = draw(len(demonstrations), len(attempts))
    shown = demonstrations[torch.from_numpy(picks).to(attempts.device)]
    real, fake = model(torch.cat([shown, attempts])).chunk(2)
    loss = F.softplus(-real).mean() + F.softplus(fake).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.detach()


def fixed_run(*args):
    return run(*args, lambda rows, n: np.random.default_rng().choice(rows, n, replace=False))
