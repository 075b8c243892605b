"""Uploads a batch from ordinary memory, then normalises it."""

import torch


def inputs(device):
    return torch.randn(64, 3, 512, 512), torch.randn(1, device=device)


def run(batch, mean):
    return batch.to(mean.device) - mean
