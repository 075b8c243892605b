"""Cause: kthvalue gives a whole slice to one block of threads, so a single multiprocessor scans all the
weights several times.
Fix: Sort the magnitudes, which uses the whole GPU, and read the threshold off.
Reported: https://github.com/pytorch/pytorch/issues/75599
"""

import torch

SPARSITY = 0.6


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    d = size(device, 1536, 8)
    return ([torch.randn(d, d, device=device) * (0.02 + 0.005 * layer) for layer in range(6)],)


def prune(weights, threshold):
    masks = [weight.abs() > threshold for weight in weights]
    return [weight * mask for weight, mask in zip(weights, masks, strict=True)], masks


def run(weights):
    magnitudes = torch.cat([weight.flatten() for weight in weights]).abs()
    threshold = magnitudes.kthvalue(int(SPARSITY * len(magnitudes))).values
    return prune(weights, threshold)


def fixed_run(weights):
    magnitudes = torch.cat([weight.flatten() for weight in weights]).abs()
    threshold = magnitudes.sort().values[int(SPARSITY * len(magnitudes)) - 1]
    return prune(weights, threshold)
