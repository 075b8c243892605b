import torch
import torch.distributed as dist
from adam import adam


def solve(weights, gradient, m, v, step):
    rank, ranks = dist.get_rank(), dist.get_world_size()
    dist.all_reduce(gradient)
    my_gradient = gradient.chunk(ranks)[rank] / ranks
    my_weights = adam(weights.chunk(ranks)[rank], my_gradient, m, v, step)
    shards = [torch.empty_like(my_weights) for _ in range(ranks)]
    dist.all_gather(shards, my_weights)
    return my_gradient, torch.cat(shards)
