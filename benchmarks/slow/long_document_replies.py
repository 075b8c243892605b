"""Cause: Each new token's key and value are appended with torch.cat, which copies the whole cache, in every
layer and at every step.
Fix: Allocate the cache with room to spare, and write into it.
Reported: https://github.com/foundation-model-stack/foundation-model-stack/pull/84
"""

import torch
import torch.nn.functional as F
from torch import nn

HEADS, STEPS = 16, 12


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


class Cache:
    def __init__(self, keys, values):
        self.keys, self.values = keys, values

    def update(self, k, v):
        self.keys = torch.cat([self.keys, k], 2)
        self.values = torch.cat([self.values, v], 2)
        return self.keys, self.values


class Layer(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.norm = nn.RMSNorm(d)
        self.qkv = nn.Linear(d, 3 * d, bias=False)
        self.out = nn.Linear(d, d, bias=False)

    def forward(self, x, cache):
        q, k, v = self.qkv(self.norm(x)).view(len(x), 3, HEADS, 1, -1).unbind(1)
        mixed = F.scaled_dot_product_attention(q, *cache.update(k, v))
        return x + self.out(mixed.flatten(1))


def inputs(device):
    n, length, width = size(device, (16, 4096, 128), (2, 8, 4))
    with device:
        embedding = nn.Embedding(4096, HEADS * width).bfloat16()
        layers = nn.ModuleList(Layer(HEADS * width) for _ in range(2)).bfloat16()
        prompts = [torch.randn(2, n, HEADS, length, width, dtype=torch.bfloat16) for _ in layers]
        return embedding, layers, prompts, torch.randint(4096, (n,))


@torch.no_grad()
def run(embedding, layers, prompts, tokens, make_cache=Cache):
    caches = [make_cache(*prompt) for prompt in prompts]
    reply = []
    for _ in range(STEPS):
        x = embedding(tokens)
        for layer, cache in zip(layers, caches, strict=True):
            x = layer(x, cache)
        tokens = F.linear(x, embedding.weight).argmax(1)
        reply.append(tokens)
    return torch.stack(reply, 1)


class Slots:
    def __init__(self, keys, values):
        self.keys, self.values, self.used = keys, values, keys.shape[2] - STEPS

    def update(self, k, v):
        self.keys[:, :, self.used, None] = k
        self.values[:, :, self.used, None] = v
        self.used += 1
        return self.keys[:, :, : self.used], self.values[:, :, : self.used]


def fixed_inputs(device):
    embedding, layers, prompts, tokens = inputs(device)
    return embedding, layers, [F.pad(prompt, (0, 0, 0, STEPS)) for prompt in prompts], tokens


def fixed_run(embedding, layers, prompts, tokens):
    return run(embedding, layers, prompts, tokens, Slots)
