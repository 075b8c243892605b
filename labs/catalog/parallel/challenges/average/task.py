import copy

import torch
from torch import nn


def checks(device):
    return [{"rows": 16, "width": 64}, {"ranks": 3, "rows": 5, "width": 7}]


def small(device):
    return {"rows": 2, "width": 2}


def inputs(device, ranks, rows, width):
    model = nn.Sequential(nn.Linear(width, 2 * width), nn.Tanh(), nn.Linear(2 * width, width))
    return [(model, torch.randn(rows, width), torch.randn(rows, width)) for _ in range(ranks)]


def reference(inputs):
    """What one rank would compute from the whole batch."""
    models, xs, targets = zip(*inputs, strict=True)
    model = copy.deepcopy(models[0]).double()
    nn.functional.mse_loss(model(torch.cat(xs)), torch.cat(targets)).backward()
    gradients = {f"the gradient of {name}": weight.grad for name, weight in model.named_parameters()}
    return [gradients] * len(inputs)
