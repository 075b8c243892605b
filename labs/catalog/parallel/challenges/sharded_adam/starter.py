import torch
import torch.distributed as dist
from adam import adam


def solve(weights, gradient, m, v, step):
    rank, ranks = dist.get_rank(), dist.get_world_size()

    # 1. This should be this rank's shard of the average gradient.
    my_gradient = gradient.chunk(ranks)[rank]

    # 2. Update the weights that this rank owns.
    my_weights = adam(weights.chunk(ranks)[rank], my_gradient, m, v, step)

    # 3. This should hold the new weights of all ranks.
    new_weights = torch.cat([my_weights] * ranks)

    return my_gradient, new_weights
