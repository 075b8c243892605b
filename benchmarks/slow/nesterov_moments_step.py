"""Cause: A custom optimiser updates one parameter at a time, with a dozen tiny kernels for each.
Fix: Update all the parameters together with the torch._foreach operations.
Reported: https://github.com/sail-sg/Adan/issues/1
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


class Adan(torch.optim.Optimizer):
    def __init__(self, parameters):
        super().__init__(parameters, {"lr": 1e-4, "decay": 0.02})
        for p in self.param_groups[0]["params"]:
            self.state[p]["moments"] = [torch.zeros_like(p) for _ in range(4)]

    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        for p in group["params"]:
            mean, trend, square, previous = self.state[p]["moments"]
            change = p.grad - previous
            mean.lerp_(p.grad, 0.02)
            trend.lerp_(change, 0.08)
            ahead = p.grad + 0.92 * change
            square.mul_(0.99).addcmul_(ahead, ahead, value=0.01)
            scale = square.sqrt() + 1e-8
            p.addcdiv_(mean + 0.92 * trend, scale, value=-group["lr"])
            p.div_(1 + group["lr"] * group["decay"])
            previous.copy_(p.grad)


def inputs(device):
    n, d, depth = size(device, (512, 256, 24), (8, 8, 2))
    with device:
        blocks = [nn.Sequential(nn.Linear(d, d), nn.LayerNorm(d), nn.GELU()) for _ in range(depth)]
        model = nn.Sequential(*blocks, nn.Linear(d, 16))
        return model, Adan(model.parameters()), torch.randn(n, d), torch.randint(16, (n,))


def run(model, optimizer, features, labels):
    optimizer.zero_grad()
    loss = F.cross_entropy(model(features), labels)
    loss.backward()
    optimizer.step()
    return loss.detach()


class GroupAdan(Adan):
    @torch.no_grad()
    def step(self):
        (group,) = self.param_groups
        weights = group["params"]
        grads = [p.grad for p in weights]
        means, trends, squares, lasts = zip(*(self.state[p]["moments"] for p in weights), strict=True)
        changes = torch._foreach_sub(grads, lasts)
        torch._foreach_lerp_(means, grads, 0.02)
        torch._foreach_lerp_(trends, changes, 0.08)
        aheads = torch._foreach_add(grads, changes, alpha=0.92)
        torch._foreach_mul_(squares, 0.99)
        torch._foreach_addcmul_(squares, aheads, aheads, value=0.01)
        scales = torch._foreach_sqrt(squares)
        torch._foreach_add_(scales, 1e-8)
        torch._foreach_addcdiv_(weights, torch._foreach_add(means, trends, alpha=0.92), scales, -group["lr"])
        torch._foreach_div_(weights, 1 + group["lr"] * group["decay"])
        torch._foreach_copy_(lasts, grads)


def fixed_inputs(device):
    model, _, features, labels = inputs(device)
    return model, GroupAdan(model.parameters()), features, labels


def fixed_run(model, optimizer, features, labels):
    return run(model, optimizer, features, labels)
