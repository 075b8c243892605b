import torch
import torch.distributed as dist


def summed(tensor):
    """The sum over all ranks, as a new tensor. Autograd does not see this."""
    total = tensor.clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    return total


class Enter(torch.autograd.Function):
    """Where every rank's copy of x enters the split part."""

    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, gradient):
        return gradient


class Leave(torch.autograd.Function):
    """Where the ranks' parts of the result leave it."""

    @staticmethod
    def forward(ctx, part):
        return summed(part)

    @staticmethod
    def backward(ctx, gradient):
        return gradient


def mlp(x, up, down, bias):
    hidden = torch.nn.functional.gelu(Enter.apply(x) @ up)
    return Leave.apply(hidden @ down) + bias


def solve(x, up, down, bias, upstream):
    # This runs both passes. You need not change it.
    for tensor in (x, up, down):
        tensor.requires_grad_()
    y = mlp(x, up, down, bias)
    y.backward(upstream)
    return y, x.grad, up.grad, down.grad
