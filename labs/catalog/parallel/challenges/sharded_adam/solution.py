import torch
import torch.distributed as dist
from adam import adam


def solve(weights, gradient, m, v, step):
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # The first half of an all-reduce: each rank gets the sum for its own shard only.
    my_gradient = torch.empty_like(m)
    dist.reduce_scatter(my_gradient, list(gradient.chunk(ranks)))
    my_gradient /= ranks

    my_weights = adam(weights.chunk(ranks)[rank], my_gradient, m, v, step)

    # The second half, but what goes round is the new weights, and not the gradient.
    shards = [torch.empty_like(my_weights) for _ in range(ranks)]
    dist.all_gather(shards, my_weights)
    return my_gradient, torch.cat(shards)
