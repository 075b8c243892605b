"""A depthwise 3x3 convolution."""

import torch
import torch.nn.functional as F


def inputs(device):
    x = torch.randn(64, 256, 112, 112, device=device, dtype=torch.bfloat16)
    return x.to(memory_format=torch.channels_last), torch.randn(
        256, 1, 3, 3, device=device, dtype=torch.bfloat16
    )


def run(x, weight):
    return F.conv2d(x, weight, padding=1, groups=256)
