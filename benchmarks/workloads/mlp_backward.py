"""A training step of a wide two-layer network."""

import torch
from torch import nn


def inputs(device):
    layers = nn.Sequential(nn.Linear(4096, 8192), nn.GELU(), nn.Linear(8192, 4096))
    return layers.to(device, torch.bfloat16), torch.randn(8192, 4096, device=device, dtype=torch.bfloat16)


def run(model, x):
    model.zero_grad()
    model(x).sum().backward()
