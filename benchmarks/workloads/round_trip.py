"""Takes a tensor to the host and back."""

import torch


def inputs(device):
    return (torch.randn(2**22, device=device),)


def run(x):
    return (x * 2).cpu().to(x.device) + 1
