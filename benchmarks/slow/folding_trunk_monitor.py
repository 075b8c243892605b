"""Cause: The logged weight and gradient norms are summed one parameter at a time, with three tiny kernels for
each of hundreds of tensors.
Fix: Take all the norms with one foreach call.
Reported: https://github.com/SeonghwanSeo/kfold/pull/195
"""

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    d, depth = size(device, (128, 48), (8, 2))
    with device:
        trunk = nn.ModuleList(nn.TransformerEncoderLayer(d, 4, 4 * d) for _ in range(depth))
    weights = list(trunk.parameters())
    for weight in weights:
        weight.grad = 0.01 * torch.randn_like(weight)
    return weights, torch.optim.AdamW(weights, 1e-5, fused=True)


def overall_norm(tensors):
    total = 0.0
    for tensor in tensors:
        total = total + tensor.norm() ** 2
    return total.sqrt()


@torch.no_grad()
def run(weights, optimizer, norm=overall_norm):
    """The end of a training step, after the gradients have been accumulated."""
    monitor = torch.stack([norm(weights), norm([weight.grad for weight in weights])])
    optimizer.step()
    return monitor


def fixed_run(weights, optimizer):
    return run(weights, optimizer, lambda tensors: torch.stack(torch._foreach_norm(tensors)).norm())
