"""Cause: The offsets of the packed images are a GPU tensor, so each slice reads its two bounds back and
waits, for every image in every layer.
Fix: Keep the offsets on the host.
Reported: https://github.com/huggingface/transformers/pull/47703
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

HEADS = 8


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


class Block(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.norm = nn.LayerNorm(d)
        self.qkv = nn.Linear(d, 3 * d)
        self.out = nn.Linear(d, d)
        self.mlp = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 4 * d), nn.GELU(), nn.Linear(4 * d, d))

    def forward(self, x, offsets):
        q, k, v = self.qkv(self.norm(x)).view(1, len(x), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = []
        for start, end in pairwise(offsets):
            image = q[:, :, start:end], k[:, :, start:end], v[:, :, start:end]
            mixed.append(F.scaled_dot_product_attention(*image))
        x = x + self.out(torch.cat(mixed, 2)[0].transpose(0, 1).flatten(1))
        return x + self.mlp(x)


def inputs(device):
    images, d, depth = size(device, (24, 512, 6), (3, 16, 2))
    counts = [64 * (2 + i % 4) for i in range(images)]
    with device:
        blocks = nn.ModuleList(Block(d) for _ in range(depth)).bfloat16()
        return blocks, torch.randn(sum(counts), d).bfloat16(), torch.tensor([0, *counts]).cumsum(0)


@torch.no_grad()
def run(blocks, patches, offsets):
    for block in blocks:
        patches = block(patches, offsets)
    return patches


def fixed_inputs(device):
    blocks, patches, offsets = inputs(device)
    return blocks, patches, offsets.tolist()


def fixed_run(blocks, patches, offsets):
    return run(blocks, patches, offsets)
