"""InstanceNorm over three large channels."""

import torch
import torch.nn.functional as F


def inputs(device):
    return (torch.randn(1, 3, 2048, 2048, device=device),)


def run(x):
    return F.instance_norm(x)
