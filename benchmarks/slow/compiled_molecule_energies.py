"""Cause: Each sum over a molecule reads the number of molecules with .item(), which breaks the compiled graph
and waits, twice in every block.
Fix: Pass the number of molecules as a Python int.
Reported: https://github.com/isayevlab/aimnetcentral/pull/109
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def molecule_sum(values, owners, count):
    if count is None:
        count = owners[-1].item() + 1
    return values.new_zeros(count, values.shape[1]).index_add(0, owners, values)


class ChargeBlock(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.mix = nn.Linear(d, 2 * d, bias=False)

    def forward(self, x, owners, count):
        charge, softness = self.mix(x).chunk(2, 1)
        softness = F.softplus(softness) + 0.1
        excess = molecule_sum(charge, owners, count)
        total = molecule_sum(softness, owners, count)
        return x + 0.1 * torch.tanh(charge - softness * (excess / total)[owners])


class Potential(nn.Module):
    def __init__(self, d, depth):
        super().__init__()
        self.elements = nn.Embedding(20, d)
        self.blocks = nn.ModuleList(ChargeBlock(d) for _ in range(depth))
        self.energy = nn.Linear(d, 1)

    def forward(self, elements, owners, count=None):
        x = self.elements(elements)
        for block in self.blocks:
            x = block(x, owners, count)
        return molecule_sum(self.energy(x), owners, count)


def inputs(device):
    molecules, atoms, d, depth = size(device, (64, 26, 64, 12), (3, 4, 8, 2))
    with device:
        model = Potential(d, depth)
        elements, owners = torch.randint(20, (molecules * atoms,)), torch.arange(molecules * atoms) // atoms
    return torch.compile(model, dynamic=False), elements, owners, molecules


@torch.no_grad()
def run(model, elements, owners, molecules):
    return model(elements, owners).view(molecules)


@torch.no_grad()
def fixed_run(model, elements, owners, molecules):
    return model(elements, owners, molecules).view(molecules)
