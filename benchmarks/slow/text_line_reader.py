"""Cause: The predicted characters stay on the GPU while Python walks through them, so every comparison and
every look-up in the alphabet waits for the GPU.
Fix: Download the predictions once, with tolist.
Reported: https://github.com/meijieru/crnn.pytorch/issues/214
"""

import torch
from torch import nn

ALPHABET = "-0123456789abcdefghijklmnopqrstuvwxyz.,:"
BLANK = 0


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, width, d = size(device, (16, 192, 256), (2, 24, 8))
    with device:
        model = nn.Sequential(
            nn.Conv1d(32, d, 4, stride=4),
            nn.ReLU(),
            nn.Conv1d(d, d, 3, padding=1, bias=False),
            nn.ReLU(),
            nn.Conv1d(d, len(ALPHABET), 1, bias=False),
        )
        return model.eval(), torch.rand(n, 32, width)


def spell(path):
    letters = []
    for t in range(len(path)):
        if path[t] != BLANK and (t == 0 or path[t] != path[t - 1]):
            letters.append(ALPHABET[path[t]])
    return "".join(letters)


@torch.no_grad()
def run(model, strips):
    scores = model(strips * 2 - 1).log_softmax(1)
    best, paths = scores.max(1)
    texts = [spell(path) for path in paths]
    return best.mean(1).exp(), texts


@torch.no_grad()
def fixed_run(model, strips):
    scores = model(strips * 2 - 1).log_softmax(1)
    best, paths = scores.max(1)
    texts = [spell(path) for path in paths.tolist()]
    return best.mean(1).exp(), texts
