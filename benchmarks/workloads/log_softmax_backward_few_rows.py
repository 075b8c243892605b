"""Forward and backward through log-softmax over four long rows."""

import torch


def inputs(device):
    return (torch.randn(4, 2**22, device=device, requires_grad=True),)


def run(x):
    out = x.log_softmax(-1)
    return torch.autograd.grad(out, x, out)
