"""BatchNorm and ReLU on a large batch."""

import torch
from torch import nn


def inputs(device):
    return nn.BatchNorm2d(256, device=device), torch.randn(128, 256, 56, 56, device=device)


def run(norm, x):
    return norm(x).relu()
