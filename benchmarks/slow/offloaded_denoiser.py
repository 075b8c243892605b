"""Cause: Offloading hooks upload each layer's weights before its forward pass and drop them after it, so
every denoising step uploads the whole model again.
Fix: Upload the model once for the whole loop, and drop it at the end.
Reported: https://github.com/huggingface/diffusers/issues/2266
"""

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def load(layer, args):
    for parameter, stored in zip(layer.parameters(), layer.stored, strict=True):
        parameter.data = stored.to(args[0].device)


def unload(layer, args, output):
    for parameter, stored in zip(layer.parameters(), layer.stored, strict=True):
        parameter.data = stored


def inputs(device, hooks=True):
    tokens, d = size(device, (1024, 1024), (4, 8))
    with device:
        blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 4 * d), nn.GELU(), nn.Linear(4 * d, d))
            for _ in range(4)
        )
        noise = torch.randn(tokens, d, dtype=torch.bfloat16)
    for block in blocks.bfloat16().cpu().requires_grad_(False):
        block.stored = [parameter.data for parameter in block.parameters()]
        if hooks:
            block.register_forward_pre_hook(load)
            block.register_forward_hook(unload)
    return blocks, noise


def run(blocks, latents, steps=8):
    for _ in range(steps):
        velocity = latents
        for block in blocks:
            velocity = velocity + block(velocity)
        latents = latents.add(velocity, alpha=-1 / steps)
    return latents


def fixed_inputs(device):
    return inputs(device, hooks=False)


def fixed_run(blocks, latents):
    for block in blocks:
        load(block, (latents,))
    result = run(blocks, latents)
    for block in blocks:
        unload(block, (), result)
    return result
