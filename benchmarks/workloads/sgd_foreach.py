"""An SGD step with momentum over large parameters."""

import torch


def inputs(device):
    parameters = [torch.randn(2048, 4096, device=device, requires_grad=True) for _ in range(24)]
    for parameter in parameters:
        parameter.grad = torch.randn_like(parameter)
    return (torch.optim.SGD(parameters, momentum=0.9),)


def run(optimiser):
    optimiser.step()
