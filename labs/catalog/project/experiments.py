"""Two small programs to practise the method on. Neither shares a cause with the project's training step."""

import torch
import torch.nn.functional as F

from labs.authoring import Experiment

search = Experiment()


@search.inputs
def queries_and_index(queries, documents, device):
    with device:
        layers = [torch.randn(512, 512) / 512**0.5 for _ in range(4)]
        return torch.randn(queries, 512), layers, torch.randn(documents, 16)


def encode(x, layers):  # A network that turns each query into 16 numbers.
    for weight in layers:
        x = torch.tanh(x @ weight)
    return x[:, :16]


def best_five(scores):  # [queries, documents]
    return scores.sort(descending=True).indices[:, :5]


@search.variant
def whole():
    return lambda x, layers, index: best_five(encode(x, layers) @ index.T)


@search.variant
def no_network():
    return lambda x, layers, index: best_five(x[:, :16] @ index.T)


@search.variant
def no_choosing():
    return lambda x, layers, index: (encode(x, layers) @ index.T)[:, :5]


@search.variant
def cured():
    return lambda x, layers, index: (encode(x, layers) @ index.T).topk(5).indices


slips = Experiment()


@slips.inputs
def batches_of_examples(steps, device):
    generator = torch.Generator().manual_seed(0)  # Every variant, at every point, gets the same numbers.
    truth = torch.randn(16, generator=generator)
    batches = []
    for _ in range(steps):
        x = torch.randn(64, 16, generator=generator)
        batches.append((x.to(device), (x @ truth).to(device)))
    return (batches,)


def train(batches, rate=0.1, rows=64, clears=True):
    """Fits 16 weights by gradient descent. Returns each step's loss, from before that step's update."""
    weights = torch.zeros_like(batches[0][0][0], requires_grad=True)
    losses = []
    for x, y in batches:  # Each has 64 rows.
        loss = F.mse_loss(x[:rows] @ weights, y[:rows])
        if clears:
            weights.grad = None  # What `zero_grad` does. Otherwise `backward` adds to the old gradient.
        loss.backward()
        with torch.no_grad():
            weights -= rate * weights.grad
        losses.append(loss.detach())
    return torch.stack(losses)


@slips.variant
def right():
    return train


@slips.variant
def half_batch():
    return lambda batches: train(batches, rows=32)


@slips.variant
def wrong_rate():
    return lambda batches: train(batches, rate=0.11)


@slips.variant
def never_cleared():
    return lambda batches: train(batches, clears=False)


@slips.figure
def gap(call, inputs):
    (batches,) = inputs
    expected = train([(x.double(), y.double()) for x, y in batches])
    return ((call() - expected).abs() / expected).max().item()
