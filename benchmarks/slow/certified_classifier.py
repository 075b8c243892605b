"""Cause: The orthogonal parametrisation stays on at inference, so every call takes a matrix exponential of
each unchanged weight again.
Fix: Remove the parametrisations after training, keeping their values.
Reported: https://github.com/lezcano/geotorch/issues/46
"""

import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, d = size(device, (128, 2048), (4, 8))
    with device:
        layers = nn.ModuleList(nn.Linear(d, d) for _ in range(4))
        for layer in layers:
            parametrizations.orthogonal(layer, orthogonal_map="matrix_exp", use_trivialization=False)
        return layers.eval(), torch.randn(n, d)


@torch.no_grad()
def run(layers, x):
    for layer in layers:
        first, second = layer(x).chunk(2, 1)
        x = torch.cat([torch.maximum(first, second), torch.minimum(first, second)], 1)
    best = x[:, :100].topk(2).values
    return (best[:, 0] - best[:, 1]) / 2**0.5


def fixed_inputs(device):
    layers, x = inputs(device)
    for layer in layers:
        parametrize.remove_parametrizations(layer, "weight")
    return layers, x


def fixed_run(layers, x):
    return run(layers, x)
