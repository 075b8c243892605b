"""Cause: Every number of the reply becomes a Python float and is then packed back into bytes, while the GPU
waits.
Fix: Take the bytes straight from the array.
Reported: https://github.com/ai-dynamo/dynamo/pull/10221
"""

import base64
import struct

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, length, vocab, d, wide = size(device, (192, 32, 30000, 512, 3072), (3, 4, 20, 8, 16))
    with device:
        model = nn.Sequential(nn.EmbeddingBag(vocab, d), nn.Linear(d, d), nn.GELU(), nn.Linear(d, wide))
        return model, torch.randint(vocab, (n, length))


def to_bytes(vector):
    numbers = vector.tolist()
    return struct.pack(f"<{len(numbers)}f", *numbers)


@torch.no_grad()
def run(model, tokens, to_bytes=to_bytes):
    vectors = F.normalize(model(tokens), dim=1).cpu()
    return [base64.b64encode(to_bytes(vector)) for vector in vectors]


def fixed_run(model, tokens):
    return run(model, tokens, lambda vector: vector.numpy().tobytes())
