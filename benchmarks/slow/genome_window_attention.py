"""Cause: flex_attention is called without being compiled, so it builds the whole score matrix and masks it
afterwards.
Fix: Compile flex_attention, which then skips the masked blocks and stores no scores.
Reported: https://github.com/pytorch/pytorch/issues/136261
"""

import torch
from torch import nn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def nearby(batch, head, query, key):
    return (query - key).abs() <= 256


def inputs(device):
    length, d = size(device, (4096, 1024), (128, 64))
    with device:
        layer = nn.ModuleDict({"norm": nn.LayerNorm(d), "qkv": nn.Linear(d, 3 * d), "out": nn.Linear(d, d)})
        bases = torch.randn(1, length, d, dtype=torch.bfloat16)
    return layer.bfloat16(), bases, create_block_mask(nearby, None, None, length, length, device=device)


@torch.no_grad()
def run(layer, x, window, attend=flex_attention):
    for _ in range(2):
        q, k, v = layer["qkv"](layer["norm"](x)).unflatten(2, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        mixed = attend(q, k, v, block_mask=window)
        x = x + layer["out"](mixed.transpose(1, 2).flatten(2))
    return x


def fixed_inputs(device):
    return *inputs(device), flex_attention if device.type == "cpu" else torch.compile(flex_attention)


def fixed_run(*args):
    return run(*args)
