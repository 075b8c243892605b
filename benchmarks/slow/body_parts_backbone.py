"""Cause: No fused kernel takes float32 inputs with enable_gqa=True, so attention silently runs on the math
back end and builds the whole score matrix.
Fix: Repeat the keys and values for each query head, which the memory-efficient kernel accepts.
Reported: https://github.com/pytorch/pytorch/pull/181528
"""

import torch
import torch.nn.functional as F
from torch import nn

HEADS, KV_HEADS = 16, 4


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, patches, width = size(device, (2, 3072, 64), (1, 16, 4))
    d = HEADS * width
    with device:
        layers = nn.LayerNorm(d), nn.Linear(d, (HEADS + 2 * KV_HEADS) * width), nn.Linear(d, d)
        return *layers, torch.randn(n, patches, d)


def heads(projected):
    stacked = projected.unflatten(2, (HEADS + 2 * KV_HEADS, -1)).transpose(1, 2)
    return stacked.split([HEADS, KV_HEADS, KV_HEADS], 1)


@torch.no_grad()
def run(norm, qkv, out, x):
    q, k, v = heads(qkv(norm(x)))
    mixed = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)
    return x + out(mixed.transpose(1, 2).flatten(2))


@torch.no_grad()
def fixed_run(norm, qkv, out, x):
    q, k, v = heads(qkv(norm(x)))
    k, v = k.repeat_interleave(HEADS // KV_HEADS, 1), v.repeat_interleave(HEADS // KV_HEADS, 1)
    mixed = F.scaled_dot_product_attention(q, k, v)
    return x + out(mixed.transpose(1, 2).flatten(2))
