"""Verdict on an H100: underfilled."""

import torch

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (R(1, 2**23),)


def run(x):
    return x.softmax(-1)
