"""Cause: Each patch goes through a Conv3d whose kernel covers all of it. That is one matrix product, but
cuDNN has no fast kernel for the shape.
Fix: Flatten the kernel and call F.linear.
Reported: https://github.com/huggingface/transformers/pull/45041
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, side, d = size(device, (32768, 14, 1280), (6, 2, 8))
    with device:
        projection = nn.Conv3d(3, d, (2, side, side), (2, side, side), bias=False).bfloat16()
        patches = torch.randn(n, 6 * side * side, dtype=torch.bfloat16)
        return projection, nn.LayerNorm(d).bfloat16(), patches, torch.randn(n, d, dtype=torch.bfloat16)


@torch.no_grad()
def run(projection, norm, patches, positions):
    tokens = projection(patches.view(-1, 3, *projection.kernel_size)).flatten(1)
    return norm(tokens + positions)


@torch.no_grad()
def fixed_run(projection, norm, patches, positions):
    return norm(F.linear(patches, projection.weight.flatten(1)) + positions)
