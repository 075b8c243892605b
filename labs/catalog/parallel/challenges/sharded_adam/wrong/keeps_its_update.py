import torch
import torch.distributed as dist
from adam import adam


def solve(weights, gradient, m, v, step):
    rank, ranks = dist.get_rank(), dist.get_world_size()
    my_gradient = torch.empty_like(m)
    dist.reduce_scatter(my_gradient, list(gradient.chunk(ranks)))
    my_gradient /= ranks
    own = weights.chunk(ranks)[rank]
    own.copy_(adam(own, my_gradient, m, v, step))
    return my_gradient, weights
