"""Cause: For every confidence bin, reading its edges, testing its share and selecting its samples each wait
for the GPU.
Fix: Find all the bins with bucketize and sum them with one index_add.
Reported: https://github.com/Lightning-AI/torchmetrics/issues/767
"""

from itertools import pairwise

import torch


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, classes = size(device, (20000, 10), (200, 4))
    with device:
        logits, labels = 3 * torch.randn(n, classes), torch.randint(classes, (n,))
        return logits, labels, torch.linspace(0, 1, 21)


def calibration_error(confidence, correct, edges):
    error = confidence.new_zeros(())
    for low, high in pairwise(edges):
        inside = (confidence > low.item()) & (confidence <= high.item())
        share = inside.float().mean()
        if share.item() > 0:
            gap = correct[inside].mean() - confidence[inside].mean()
            error += share * gap.abs()
    return error


def run(logits, labels, edges, measure=calibration_error):
    errors = []
    for temperature in (0.5, 0.75, 1.0, 1.5, 2.0, 3.0):
        confidence, guess = (logits / temperature).softmax(1).max(1)
        errors.append(measure(confidence, (guess == labels).float(), edges))
    return torch.stack(errors)


def binned_error(confidence, correct, edges):
    bins = torch.bucketize(confidence, edges[1:-1])
    gaps = torch.zeros_like(edges).index_add_(0, bins, correct - confidence)
    return gaps.abs().sum() / len(confidence)


def fixed_run(*args):
    return run(*args, binned_error)
