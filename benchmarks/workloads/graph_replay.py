"""A CUDA graph of many tiny kernels."""

import torch


def inputs(device):
    x = torch.randn(64, device=device)
    graph = torch.cuda.CUDAGraph()
    x.cos()
    with torch.cuda.graph(graph):
        y = x
        for _ in range(500):
            y = y.cos()
    return graph, x, y


def run(graph, x, y):
    graph.replay()
    return y
