import torch
from adam import adam


def checks(device):
    return [{"size": 4096}, {"ranks": 3, "size": 15}]


def small(device):
    return {"size": 8}


def inputs(device, ranks, size):
    weights, shard, step = torch.randn(size), size // ranks, 1000
    return [
        (weights, torch.randn(size), torch.randn(shard), torch.rand(shard) + 0.5, step) for _ in range(ranks)
    ]


def reference(inputs):
    """What one rank would compute with all of the state."""
    weights, gradients, ms, vs, steps = zip(*inputs, strict=True)
    gradient = torch.stack(gradients).mean(0)
    updated = adam(weights[0], gradient, torch.cat(ms), torch.cat(vs), steps[0])
    return [
        {"the gradient's shard": shard, "the new weights": updated} for shard in gradient.chunk(len(inputs))
    ]
