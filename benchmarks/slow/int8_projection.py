"""Cause: The int8 weight is stored row-major as (in, out). The fast integer kernels need it column-major, so
the product gets a much slower one.
Fix: Store the weight as (out, in) and pass its transposed view.
Reported: https://github.com/pytorch/pytorch/issues/187094
"""

import torch
import torch.nn.functional as F


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def quantise(values, dim):
    scale = values.abs().amax(dim, keepdim=True) / 127
    return (values / scale).round().to(torch.int8), scale


def inputs(device):
    tokens, wide, d = size(device, (8192, 16384, 4096), (32, 32, 16))
    with device:
        activations, token_scale = quantise(torch.randn(tokens, wide), 1)
        weight, channel_scale = quantise(torch.randn(wide, d) * wide**-0.5, 0)
        return activations, token_scale, weight, channel_scale, torch.randn(tokens, d)


def run(activations, token_scale, weight, channel_scale, residual):
    sums = torch._int_mm(activations, weight)
    states = torch.addcmul(residual, sums * token_scale, channel_scale)
    return F.layer_norm(states, states.shape[1:])


def fixed_inputs(device):
    activations, token_scale, weight, channel_scale, residual = inputs(device)
    return activations, token_scale, weight.T.contiguous().T, channel_scale, residual


def fixed_run(*args):
    return run(*args)
