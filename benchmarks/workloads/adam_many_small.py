"""An Adam step over many small parameters, one at a time."""

import torch


def inputs(device):
    parameters = [torch.randn(64, 64, device=device, requires_grad=True) for _ in range(100)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    return (torch.optim.Adam(parameters, foreach=False),)


def run(optimiser):
    optimiser.step()
