"""Cause: To add one observation, the whole history is cloned and written back one place earlier, at every
step.
Fix: Overwrite the oldest slot of a ring.
Reported: https://github.com/Alescontrela/AMP_for_hardware/pull/32
"""

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


LAGS = (0, 1, 4, 31)
DEPTH = 32


def inputs(device):
    robots, d, hidden = size(device, (8192, 768, 256), (4, 8, 8))
    with device:
        policy = nn.Sequential(nn.Linear(len(LAGS) * d, hidden), nn.ELU(), nn.Linear(hidden, 12)).bfloat16()
        scans = torch.randn(DEPTH, robots, d, dtype=torch.bfloat16)
        return policy, torch.zeros(robots, DEPTH, d, dtype=torch.bfloat16), scans


def act(policy, history, newest):
    return policy(torch.cat([history[:, newest - lag] for lag in LAGS], 1))


@torch.no_grad()
def run(policy, history, scans):
    actions = []
    for scan in scans:
        history[:, :-1] = history[:, 1:].clone()
        history[:, -1] = scan
        actions.append(act(policy, history, DEPTH - 1))
    return torch.stack(actions)


@torch.no_grad()
def fixed_run(policy, history, scans):
    actions = []
    for slot, scan in enumerate(scans):
        history[:, slot] = scan
        actions.append(act(policy, history, slot))
    return torch.stack(actions)
