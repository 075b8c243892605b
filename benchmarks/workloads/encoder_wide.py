"""A wide encoder layer in evaluation mode."""

import torch
from torch import nn


def inputs(device):
    layer = nn.TransformerEncoderLayer(4096, 32, 16384, batch_first=True, device=device, dtype=torch.bfloat16)
    return layer.eval(), torch.randn(32, 256, 4096, device=device, dtype=torch.bfloat16)


def run(layer, x):
    with torch.no_grad():
        return layer(x)
