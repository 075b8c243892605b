import torch
import torch.distributed as dist


def solve(model, x, target):
    torch.nn.functional.mse_loss(model(x), target).backward()
    gradients = [weight.grad for weight in model.parameters()]

    # One bucket holds all of the gradients, so one collective is enough.
    bucket = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(bucket)
    # Each loss is a mean over an equal share of the rows, so the whole batch's is the mean of them.
    bucket /= dist.get_world_size()

    pieces = bucket.split([gradient.numel() for gradient in gradients])
    return [piece.view_as(gradient) for piece, gradient in zip(pieces, gradients, strict=True)]
