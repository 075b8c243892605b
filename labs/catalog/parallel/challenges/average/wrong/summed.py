import torch
import torch.distributed as dist


def solve(model, x, target):
    torch.nn.functional.mse_loss(model(x), target).backward()
    gradients = [weight.grad for weight in model.parameters()]
    bucket = torch.cat([gradient.flatten() for gradient in gradients])
    dist.all_reduce(bucket)
    pieces = bucket.split([gradient.numel() for gradient in gradients])
    return [piece.view_as(gradient) for piece, gradient in zip(pieces, gradients, strict=True)]
