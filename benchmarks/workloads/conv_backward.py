"""Forward and backward through a float32 convolution."""

import torch
from torch import nn


def inputs(device):
    return nn.Conv2d(512, 512, 3, padding=1).to(device), torch.randn(
        64, 512, 28, 28, device=device, requires_grad=True
    )


def run(layer, x):
    return torch.autograd.grad(layer(x).sum(), [x, layer.weight])
