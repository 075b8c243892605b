"""Verdict on an H100: communication."""

import torch

BF = torch.bfloat16


def inputs(device):
    def R(*shape, dtype=torch.float32):
        return torch.randn(*shape, device=device, dtype=dtype)

    return (
        torch.randn(2**26).pin_memory(),
        R(1),
    )


def run(h, d):
    return h.to(d.device, non_blocking=True).relu()
