"""Forward and backward"""

import torch
from torch import nn


def inputs(device, batch=None):
    batch, width = batch or (4096 if device.type == "cuda" else 512), 4096 if device.type == "cuda" else 512
    model = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
    return model.to(device), torch.randn(batch, width, device=device)


def run(model, x):
    loss = model(x).square().mean()
    return torch.autograd.grad(loss, list(model.parameters()))
