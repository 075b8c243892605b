"""Cause: The joints of each limb are a Python list, so every indexing uploads the list and waits for the GPU.
Fix: Keep the joint numbers in tensors on the GPU.
Reported: https://github.com/mujocolab/mjlab/issues/1019
"""

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


LIMBS = {
    "left_leg": [0, 3, 6, 9, 13, 17],
    "right_leg": [1, 4, 7, 10, 14, 18],
    "waist": [2, 5, 8],
    "left_arm": [11, 15, 19, 21, 23],
    "right_arm": [12, 16, 20, 22, 24],
}


def inputs(device):
    steps, robots, d = size(device, (24, 4096, 256), (2, 4, 8))
    with device:
        critic = nn.Sequential(nn.Linear(100, d), nn.ELU(), nn.Linear(d, 1))
        rollout = [tuple(torch.randn(robots, 29) for _ in range(4)) for _ in range(steps)]
    return critic, rollout, LIMBS


def observe(signals, limbs):
    terms = []
    for joints in limbs.values():
        for signal in signals:
            terms.append(signal[:, joints])
    return torch.cat(terms, 1).clamp(-5, 5)


@torch.no_grad()
def run(critic, rollout, limbs):
    return torch.stack([critic(observe(signals, limbs)) for signals in rollout])


def fixed_inputs(device):
    critic, rollout, limbs = inputs(device)
    return critic, rollout, {name: torch.tensor(joints, device=device) for name, joints in limbs.items()}


def fixed_run(critic, rollout, limbs):
    return run(critic, rollout, limbs)
