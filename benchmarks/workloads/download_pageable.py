"""Reads logits back into ordinary memory."""

import torch


def inputs(device):
    return (torch.randn(512, 32000, device=device),)


def run(logits):
    return logits.softmax(-1).cpu()
