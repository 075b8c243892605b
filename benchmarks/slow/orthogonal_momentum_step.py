"""Cause: The model runs under autocast, but the optimiser's Newton-Schulz products are outside it, in
float32, and do not use the tensor cores. The report is of the same float32 products in a model.
Fix: Run the iteration in bfloat16.
Reported: https://github.com/keras-team/keras/pull/22905
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, d = size(device, (8192, 2048), (16, 8))
    with device:
        model = nn.Sequential(*[nn.Sequential(nn.Linear(d, d, bias=False), nn.GELU()) for _ in range(4)])
        momenta = [torch.zeros_like(weight) for weight in model.parameters()]
        return model, momenta, torch.randn(n, d), torch.randint(d, (n,))


def orthogonalise(momentum):
    x = momentum / (momentum.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.addmm(x, polynomial, x, beta=3.4445)
    return x


def run(model, momenta, features, labels, direction=orthogonalise):
    model.zero_grad()
    with torch.autocast(features.device.type, torch.bfloat16):
        loss = F.cross_entropy(model(features), labels)
    loss.backward()
    with torch.no_grad():
        for weight, momentum in zip(model.parameters(), momenta, strict=True):
            momentum.lerp_(weight.grad, 0.05)
            weight.sub_(direction(momentum), alpha=1e-3)
    return loss.detach()


def fixed_run(model, momenta, features, labels):
    return run(model, momenta, features, labels, lambda momentum: orthogonalise(momentum.bfloat16()))
