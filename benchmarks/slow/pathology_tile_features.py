"""Cause: The vision transformer is left in float32, so none of its matrix products uses the tensor cores.
Fix: Run it under bfloat16 autocast.
Reported: https://github.com/mahmoodlab/TRIDENT/issues/166
"""

import torch
import torch.nn.functional as F
from transformers import Dinov2Config, Dinov2Model


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, side, d, depth = size(device, (48, 224, 1024, 6), (2, 28, 64, 1))
    config = Dinov2Config(
        hidden_size=d, num_hidden_layers=depth, num_attention_heads=d // 64, image_size=side
    )
    with device:
        return Dinov2Model(config).eval(), torch.randint(256, (n, 3, side, side), dtype=torch.uint8)


@torch.no_grad()
def run(encoder, tiles):
    pixels = tiles / 127.5 - 1
    states = encoder(pixel_values=pixels).last_hidden_state
    return F.normalize(torch.cat([states[:, 0], states[:, 1:].mean(1)], 1), dim=1)


def fixed_run(encoder, tiles):
    with torch.autocast(tiles.device.type, torch.bfloat16):
        return run(encoder, tiles)
