"""Cause: Every layer balances a 4 by 4 mixing matrix for each token with twenty Sinkhorn rounds, and each
round is six tiny kernels.
Fix: Capture the forward pass in a CUDA graph and replay it.
Reported: https://github.com/NVIDIA/Megatron-LM/pull/3828
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def sinkhorn(scores):
    mixing = scores.exp()
    for _ in range(20):
        mixing = mixing / (mixing.sum(-1, keepdim=True) + 1e-6)
        mixing = mixing / (mixing.sum(-2, keepdim=True) + 1e-6)
    return mixing


class Layer(nn.Module):
    def __init__(self, d):
        super().__init__()
        self.router = nn.Linear(4 * d, 16)
        self.branch = nn.Sequential(nn.LayerNorm(d), nn.Linear(d, 2 * d), nn.SiLU(), nn.Linear(2 * d, d))

    def forward(self, streams):
        scores = self.router(F.normalize(streams.flatten(1))).view(-1, 4, 4)
        return sinkhorn(scores) @ streams + self.branch(streams.mean(1))[:, None]


def inputs(device):
    tokens, d, depth = size(device, (32, 512, 12), (3, 8, 2))
    with device:
        return nn.Sequential(*[Layer(d) for _ in range(depth)]), torch.randn(tokens, 4, d)


@torch.no_grad()
def run(model, streams):
    return model(streams).sum(1)


def fixed_inputs(device):
    model, streams = inputs(device)
    if device.type != "cuda":
        return model, streams, None, None
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        run(model, streams)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = run(model, streams)
    return model, streams, graph, output


def fixed_run(model, streams, graph, output):
    if graph is None:
        return run(model, streams)
    graph.replay()
    return output.clone()
