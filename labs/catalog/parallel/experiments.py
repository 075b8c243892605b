"""Ways to train one model on several ranks. Every function here runs on every rank, on the CPU."""

import copy
from collections import deque

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Replicate
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.parallel import DistributedDataParallel

from labs.authoring import Experiment

six = Experiment()


@six.inputs
def four_numbers():
    # Rank 0 has [1, 2, 3, 4], rank 1 has [10, 20, 30, 40], and so on.
    return (torch.tensor([1.0, 2.0, 3.0, 4.0]) * 10 ** dist.get_rank(),)


def on_a_copy(collective):
    """Runs it on a copy of this rank's numbers, and prints what comes out."""

    def run(numbers):
        result = collective(numbers.clone())
        print(result.int().tolist())
        return result

    return run


@six.variant
def broadcast():
    def run(x):
        dist.broadcast(x, src=0)
        return x

    return on_a_copy(run)


@six.variant
def reduce():
    def run(x):
        dist.reduce(x, dst=0)
        return x

    return on_a_copy(run)


@six.variant
def all_reduce():
    def run(x):
        dist.all_reduce(x)
        return x

    return on_a_copy(run)


@six.variant
def reduce_scatter():
    def run(x):
        piece = torch.empty(1)
        dist.reduce_scatter(piece, list(x.chunk(4)))
        return piece

    return on_a_copy(run)


@six.variant
def all_gather():
    def run(x):
        pieces = [torch.empty(1) for _ in range(4)]
        dist.all_gather(pieces, x[:1])  # Each rank gives only its first number.
        return torch.cat(pieces)

    return on_a_copy(run)


@six.variant
def all_to_all():
    def run(x):
        received = torch.empty(4)
        dist.all_to_all_single(received, x)
        return received

    return on_a_copy(run)


@six.figure
def last_on_two(result):
    return result[-1] if dist.get_rank() == 2 else 0


buckets = Experiment()


def eight_layers(width):
    torch.manual_seed(0)  # Every rank starts with the same weights.
    return nn.Sequential(*[nn.Linear(width, width, bias=False) for _ in range(8)])


def own_rows(width):
    """Every rank gets different data."""
    torch.manual_seed(1 + dist.get_rank())
    return torch.randn(16, width)


@buckets.inputs
def model_and_rows(width):
    return eight_layers(width), own_rows(width)


@buckets.variant
def ddp(inputs, bucket_mib, collectives):
    model, _ = inputs
    wrapped = DistributedDataParallel(model, bucket_cap_mb=bucket_mib)

    # The first layer's gradient is the last to be computed.
    # At that moment, we copy the log of this rank's collectives.
    started = []

    def copy_the_log(gradient):
        started[:] = collectives()

    model[0].weight.register_hook(copy_the_log)

    def step(model, x):
        model.zero_grad()
        wrapped(x).square().mean().backward()
        return started

    return step


@buckets.figure
def early(result, collectives):
    return sum(each.bytes for each in result) / sum(each.bytes for each in collectives())


sharding = Experiment()


@sharding.inputs
def model_and_batch(width):
    return eight_layers(width), own_rows(width)


def bytes_here(tensors):
    """A DTensor stands for a whole tensor, of which this rank stores only a shard."""
    return sum((each.to_local() if isinstance(each, DTensor) else each).nbytes for each in tensors)


def adam_step(model):
    optimizer = torch.optim.Adam(model.parameters())

    def step(_, x):
        optimizer.zero_grad()
        loss = (model(x) - x).square().mean()
        weights_bytes = bytes_here(model.parameters())  # After the forward pass.
        loss.backward()
        optimizer.step()
        return loss, weights_bytes, optimizer

    return step


def shard_each_layer(model, **options):
    mesh = init_device_mesh("cpu", (dist.get_world_size(),))  # The ranks, in one row.
    for layer in model:
        fully_shard(layer, mesh=mesh, **options)
    return fully_shard(model, mesh=mesh, **options)


@sharding.variant
def ddp(inputs):
    return adam_step(DistributedDataParallel(inputs[0]))


@sharding.variant
def fsdp(inputs):
    return adam_step(shard_each_layer(inputs[0], reshard_after_forward=True))


@sharding.variant
def fsdp_keep(inputs):
    return adam_step(shard_each_layer(inputs[0], reshard_after_forward=False))


@sharding.figure
def state(result):
    tensors = []
    for weight, averages in result[2].state.items():
        tensors += [weight, weight.grad, averages["exp_avg"], averages["exp_avg_sq"]]
    return bytes_here(tensors)


@sharding.figure
def weights(result):
    return result[1]


@sharding.figure
def loss(result):
    return result[0].item()


split = Experiment()


@split.inputs
def mlp_and_tokens(tokens, width):
    torch.manual_seed(0)  # Every rank makes the same model and the same whole batch.
    up = nn.Linear(width, 4 * width, bias=False)
    down = nn.Linear(4 * width, width, bias=False)
    return nn.Sequential(up, nn.GELU(), down), torch.randn(tokens, width)


def forward_and_backward(model, x):
    model.zero_grad()
    x = x.detach().requires_grad_()  # An earlier layer would need this gradient.
    model(x).square().mean().backward()
    return model


def cut(mlp, up, down):
    mesh = init_device_mesh("cpu", (4,))
    model = parallelize_module(copy.deepcopy(mlp), mesh, {"0": up, "2": down})
    return lambda _, x: forward_and_backward(model, x)


@split.variant
def columns_first(inputs):
    return cut(inputs[0], up=ColwiseParallel(), down=RowwiseParallel())


@split.variant
def rows_first(inputs):
    # `Replicate` says that every rank has all of the input, and needs all of the output.
    up = RowwiseParallel(input_layouts=Replicate())
    down = ColwiseParallel(output_layouts=Replicate())
    return cut(inputs[0], up, down)


@split.variant
def ddp(inputs):
    model = DistributedDataParallel(copy.deepcopy(inputs[0]))
    return lambda _, x: forward_and_backward(model, x.chunk(4)[dist.get_rank()])


@split.figure
def error(result, inputs):
    """How far the weights' gradients are from those that one rank computes alone."""
    alone = forward_and_backward(*inputs)
    errors = []
    for weight, right in zip(result.parameters(), alone.parameters(), strict=True):
        gradient = weight.grad.full_tensor() if isinstance(weight.grad, DTensor) else weight.grad
        errors.append((gradient - right.grad).abs().max() / right.grad.abs().max())
    return max(errors)


stages = Experiment()


@stages.inputs
def layer_and_pieces(pieces):
    return nn.Linear(32, 32), torch.randn(pieces, 8, 32)


class Stage:
    """Sends and receives for one stage, and keeps its modelled clock. A message takes no time."""

    def __init__(self):
        self.now = self.busy = self.most_saved = 0
        self.sends = []

    def work(self, ticks):
        self.now += ticks
        self.busy += ticks

    def send(self, tensor, to):
        self.sends.append(dist.isend(tensor.detach(), to))  # `isend` does not wait.
        self.sends.append(dist.isend(torch.tensor(self.now), to))

    def recv(self, like, source):
        tensor, sent_at = torch.empty_like(like), torch.tensor(0)
        dist.recv(tensor, source)
        dist.recv(sent_at, source)
        self.now = max(self.now, sent_at.item())  # Nothing arrives before it was sent.
        return tensor

    def finish(self):
        for send in self.sends:
            send.wait()
        return self


def follow(order, layer, micro_batches):
    """Does this stage's forward (F) and backward (B) passes in the given order."""
    rank, stage = dist.get_rank(), Stage()
    waiting, saved = deque(micro_batches), deque()
    for job in order:
        if job == "F":
            x = waiting.popleft()
            if rank > 0:  # Only the first stage reads the data.
                x = stage.recv(like=x, source=rank - 1)
            y = layer(x.requires_grad_())
            stage.work(ticks=1)
            saved.append((x, y))  # Kept until its backward pass.
            stage.most_saved = max(stage.most_saved, len(saved))
            if rank < 3:
                stage.send(y, to=rank + 1)
        else:
            x, y = saved.popleft()
            if rank < 3:
                y.backward(stage.recv(like=y, source=rank + 1))
            else:  # Only the last stage has the loss.
                y.square().sum().backward()
            stage.work(ticks=2)
            if rank > 0:
                stage.send(x.grad, to=rank - 1)
    return stage.finish()


@stages.variant
def gpipe(pieces):
    order = "F" * pieces + "B" * pieces
    return lambda layer, micro_batches: follow(order, layer, micro_batches)


@stages.variant
def one_f_one_b(pieces):
    ahead = min(4 - dist.get_rank(), pieces)
    order = "F" * ahead + "BF" * (pieces - ahead) + "B" * ahead
    return lambda layer, micro_batches: follow(order, layer, micro_batches)


@stages.figure
def idle(result):
    # The first stage ends last, so its clock has the length of the whole step.
    return 1 - result.busy / result.now


@stages.figure
def saved(result):
    return result.most_saved
