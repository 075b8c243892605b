"""A training step of a small convolutional network on one image."""

import torch
from torch import nn


def inputs(device):
    blocks = [
        nn.Sequential(nn.Conv2d(16, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU()) for _ in range(10)
    ]
    return nn.Sequential(*blocks).to(device), torch.randn(1, 16, 16, 16, device=device)


def run(model, x):
    model.zero_grad()
    model(x).sum().backward()
