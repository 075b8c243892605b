import torch
import torch.distributed as dist


def solve(model, x, target):
    # Every rank runs this, with the same model and with its own rows of the batch.
    print(f"I am rank {dist.get_rank()} of {dist.get_world_size()}.")
    torch.nn.functional.mse_loss(model(x), target).backward()
    gradients = [weight.grad for weight in model.parameters()]

    # So far, these are the gradients of this rank's rows only.

    return tuple(gradients)
