"""Cause: Multiplying a Python list by a length that lives on the GPU reads the length back and waits, twice
for each session.
Fix: Compare a range of positions with all the lengths at once.
Reported: https://github.com/NVIDIA/TransformerEngine/pull/3268
"""

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, longest, items, d = size(device, (384, 24, 50000, 128), (4, 6, 20, 8))
    with device:
        table, scorer = nn.Embedding(items, d), nn.Sequential(nn.Linear(d, d), nn.Tanh(), nn.Linear(d, 1))
        clicks, lengths = torch.randint(items, (n, longest)), torch.randint(1, longest + 1, (n,))
    return table, scorer, clicks, lengths


def padding_mask(lengths, longest):
    rows = []
    for length in lengths:
        rows.append([False] * length + [True] * (longest - length))
    return torch.tensor(rows, device=lengths.device)


@torch.no_grad()
def run(table, scorer, clicks, lengths, make_mask=padding_mask):
    states = table(clicks)
    mask = make_mask(lengths, clicks.shape[1])
    weights = scorer(states).squeeze(2).masked_fill(mask, -torch.inf).softmax(1)
    return (weights[..., None] * states).sum(1)


def fixed_run(*args):
    return run(*args, lambda lengths, n: torch.arange(n, device=lengths.device) >= lengths[:, None])
