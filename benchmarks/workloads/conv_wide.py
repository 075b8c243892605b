"""A 3x3 convolution over many channels."""

import torch
import torch.nn.functional as F


def inputs(device):
    x = torch.randn(64, 512, 56, 56, device=device, dtype=torch.bfloat16)
    weight = torch.randn(512, 512, 3, 3, device=device, dtype=torch.bfloat16)
    return x.to(memory_format=torch.channels_last), weight.to(memory_format=torch.channels_last)


def run(x, weight):
    return F.conv2d(x, weight, padding=1)
