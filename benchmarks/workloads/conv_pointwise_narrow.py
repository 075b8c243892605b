"""A 1x1 convolution over few channels."""

import torch
import torch.nn.functional as F


def inputs(device):
    x = torch.randn(64, 32, 256, 256, device=device, dtype=torch.bfloat16)
    return x.to(memory_format=torch.channels_last), torch.randn(
        32, 32, 1, 1, device=device, dtype=torch.bfloat16
    )


def run(x, weight):
    return F.conv2d(x, weight)
