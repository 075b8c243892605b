"""A fused AdamW step over large parameters."""

import torch


def inputs(device):
    parameters = [torch.randn(4096, 4096, device=device, requires_grad=True) for _ in range(12)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    return (torch.optim.AdamW(parameters, fused=True),)


def run(optimiser):
    optimiser.step()
