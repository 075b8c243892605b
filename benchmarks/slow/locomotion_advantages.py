"""Cause: The advantages are summed by a Python loop over the time steps, with nine tiny kernels in each.
Fix: Compute all the errors at once, and sum them with a scan that doubles its reach in each pass.
Reported: https://github.com/Denys88/rl_games/pull/346
"""

import torch
from torch import nn

GAMMA, LAMBDA = 0.99, 0.95


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    steps, robots, d = size(device, (256, 512, 128), (12, 4, 8))
    with device:
        critic = nn.Sequential(nn.Linear(48, d), nn.ELU(), nn.Linear(d, d), nn.ELU(), nn.Linear(d, 1))
        states = torch.randn(steps + 1, robots, 48).bfloat16()
        dones = (torch.rand(steps, robots) < 0.02).float()
        return critic.bfloat16(), states, torch.rand(steps, robots), dones


@torch.no_grad()
def run(critic, states, rewards, dones):
    values = critic(states).squeeze(2).float()
    advantages = torch.empty_like(rewards)
    running = torch.zeros_like(rewards[0])
    for t in reversed(range(len(rewards))):
        alive = 1 - dones[t]
        error = rewards[t] + GAMMA * values[t + 1] * alive - values[t]
        running = error + GAMMA * LAMBDA * alive * running
        advantages[t] = running
    returns = advantages + values[:-1]
    return (advantages - advantages.mean()) / advantages.std(), returns


@torch.no_grad()
def fixed_run(critic, states, rewards, dones):
    values = critic(states).squeeze(2).float()
    discounts = GAMMA * (1 - dones)
    advantages = rewards + discounts * values[1:] - values[:-1]
    discounts *= LAMBDA
    reach = 1
    while reach < len(rewards):
        advantages[:-reach] += discounts[:-reach] * advantages[reach:]
        discounts[:-reach] = discounts[:-reach] * discounts[reach:]
        reach *= 2
    returns = advantages + values[:-1]
    return (advantages - advantages.mean()) / advantages.std(), returns
