"""Cause: The text tower encodes the same class names again for every batch of images.
Fix: Encode the names once, before the loop.
Reported: https://github.com/bethgelab/model-vs-human/pull/7
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def tower(d, depth):
    layer = nn.TransformerEncoderLayer(d, 8, 4 * d, activation="gelu", batch_first=True, norm_first=True)
    return nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)


class Matcher(nn.Module):
    def __init__(self, d, depth):
        super().__init__()
        self.words = nn.Embedding(8192, d)
        self.patches = nn.Linear(768, d)
        self.text, self.vision = tower(d, depth), tower(d, depth)

    def encode_text(self, tokens):
        return F.normalize(self.text(self.words(tokens))[:, -1])

    def encode_images(self, patches):
        return F.normalize(self.vision(self.patches(patches)).mean(1))


def inputs(device):
    n, classes, d, depth = size(device, (128, 1000, 512, 4), (2, 8, 16, 1))
    with device:
        batches = [torch.randn(n, 64, 768).bfloat16() for _ in range(6)]
        return Matcher(d, depth).bfloat16().eval(), batches, torch.randint(8192, (classes, 32))


@torch.no_grad()
def run(model, batches, names):
    guesses = []
    for patches in batches:
        pictures = model.encode_images(patches)
        species = model.encode_text(names)
        guesses.append((100 * pictures @ species.T).softmax(1).topk(5).indices)
    return torch.cat(guesses)


@torch.no_grad()
def fixed_run(model, batches, names):
    species = model.encode_text(names)
    guesses = []
    for patches in batches:
        guesses.append((100 * model.encode_images(patches) @ species.T).softmax(1).topk(5).indices)
    return torch.cat(guesses)
