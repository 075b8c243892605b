"""A small encoder in evaluation mode, on one short sequence."""

import torch
from torch import nn


def inputs(device):
    layers = [nn.TransformerEncoderLayer(128, 4, 256, batch_first=True) for _ in range(6)]
    return nn.Sequential(*layers).to(device).eval(), torch.randn(1, 16, 128, device=device)


def run(model, x):
    with torch.no_grad():
        return model(x)
