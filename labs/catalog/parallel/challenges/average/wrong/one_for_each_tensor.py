import torch
import torch.distributed as dist


def solve(model, x, target):
    torch.nn.functional.mse_loss(model(x), target).backward()
    gradients = [weight.grad for weight in model.parameters()]
    for gradient in gradients:
        dist.all_reduce(gradient)
        gradient /= dist.get_world_size()
    return gradients
