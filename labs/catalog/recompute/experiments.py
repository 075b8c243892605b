"""What the backward pass needs, and whether to keep it or work it out again."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from labs.authoring import Experiment


def blocks(depth, width, device):
    def linear(*sizes):
        return nn.Linear(*sizes, bias=False, device=device)

    each = (
        nn.Sequential(linear(width, 4 * width), nn.GELU(), linear(4 * width, width)) for _ in range(depth)
    )
    return nn.Sequential(*each)


def bytes_saved_by(call):
    """The memory behind every tensor that autograd keeps for the backward pass, weights aside."""
    kept = {}

    def note(tensor):
        if not isinstance(tensor if tensor._base is None else tensor._base, nn.Parameter):
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        call()
    return sum(kept.values())


budget = Experiment()


@budget.inputs
def model_and_batch(tokens, width, device):
    model = blocks(4, width, device)
    return model, torch.optim.Adam(model.parameters(), lr=1e-6), torch.randn(tokens, width, device=device)


@budget.variant
def step():
    def run(model, adam, x):
        model(x).sum().backward()
        adam.step()
        adam.zero_grad()

    return run


@budget.figure
def weights(inputs):
    return sum(weight.nbytes for weight in inputs[0].parameters())


@budget.figure
def optimiser(inputs):
    return sum(tensor.nbytes for state in inputs[1].state.values() for tensor in state.values())


@budget.figure
def saved(call):
    return bytes_saved_by(call)


allocator = Experiment()


@allocator.inputs
def piece(device):
    return (torch.rand(1, 2**20, device=device),)


@allocator.variant
def growing(steps):
    def run(piece):
        whole = piece
        for _ in range(steps - 1):
            whole = torch.cat([whole, piece])
        return whole

    return run


@allocator.variant
def planned(steps):
    def run(piece):
        whole = piece.new_empty(steps, 2**20)
        for index in range(steps):
            whole[index] = piece
        return whole

    return run


def peak_of(call, kind):
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_stats()[f"{kind}_bytes.all.current"]
    call()
    return torch.cuda.memory_stats()[f"{kind}_bytes.all.peak"] - before


@allocator.figure
def allocated(call):
    return peak_of(call, "allocated")


@allocator.figure
def reserved(call):
    return peak_of(call, "reserved")


def three_cosines(x):
    return x.cos().cos().cos()


def and_backward(function):
    return lambda x, gradient: torch.autograd.grad(function(x), x, gradient)


@torch.compile(fullgraph=True, dynamic=False)
def forward_keeping_all(x):
    a = x.cos()
    b = a.cos()
    return a, b, b.cos()


@torch.compile(fullgraph=True, dynamic=False)
def backward_from_all(x, a, b, gradient):
    return -gradient * b.sin() * a.sin() * x.sin()


class SavesEverything(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        a, b, result = forward_keeping_all(x)
        context.save_for_backward(x, a, b)
        return result

    @staticmethod
    def backward(context, gradient):
        return backward_from_all(*context.saved_tensors, gradient)


cosines = Experiment()


@cosines.inputs
def values_and_gradient(n, device):
    return torch.rand(n, device=device, requires_grad=True), torch.rand(n, device=device)


@cosines.variant
def eager():
    return and_backward(three_cosines)


@cosines.variant
def saving():
    return and_backward(SavesEverything.apply)


@cosines.variant
def recomputing():
    return and_backward(torch.compile(three_cosines, fullgraph=True, dynamic=False))


@cosines.figure
def saved(call):
    return bytes_saved_by(call)


checkpoints = Experiment()


@checkpoints.inputs
def model_and_batch(depth, tokens, width, device):
    x = torch.randn(tokens, width, device=device, requires_grad=True)
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    return blocks(depth, width, device).to(dtype), x.to(dtype)


def gradients(model, x, apply):
    for block in model:
        x = x + apply(block, x)
    return torch.autograd.grad(x, list(model.parameters()), torch.full_like(x, 2**-10))


@checkpoints.variant
def plain():
    return lambda model, x: gradients(model, x, lambda block, x: block(x))


@checkpoints.variant
def checkpointed():
    return lambda model, x: gradients(model, x, lambda block, x: checkpoint(block, x, use_reentrant=False))
