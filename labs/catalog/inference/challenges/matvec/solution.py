import torch


@torch.compile
def solve(weights, scales, x):
    return (weights.float() * x).sum(-1) * scales
