"""What attention's tiles cost in traffic, what a causal mask saves, and what the backward pass keeps."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch.nn.attention import SDPBackend, sdpa_kernel

from labs.authoring import Experiment


def queries_keys_values(heads, sequence, device):
    like = {"device": device, "dtype": torch.float16}
    return tuple(torch.randn(1, heads, sequence, 64, **like) for _ in range(3))


@triton.jit
def two_matmuls(
    q, k, v, out, n,
    D: tl.constexpr, BLOCK_Q: tl.constexpr, BLOCK_K: tl.constexpr,
):
    # Where this program's head starts, and which of its queries are ours.
    head = tl.program_id(1) * n * D
    rows = tl.program_id(0) * BLOCK_Q + tl.arange(0, BLOCK_Q)
    width = tl.arange(0, D)
    # Our queries are loaded once: [BLOCK_Q, D].
    queries = tl.load(q + head + rows[:, None] * D + width[None, :])
    # The accumulator for our rows of the output: [BLOCK_Q, D].
    weighted = tl.zeros((BLOCK_Q, D), tl.float32)
    for start in range(0, n, BLOCK_K):
        # The next tile of keys, and its values: [BLOCK_K, D] each.
        columns = start + tl.arange(0, BLOCK_K)
        places = head + columns[:, None] * D + width[None, :]
        keys = tl.load(k + places)
        values = tl.load(v + places)
        # One tile of scores, which is never stored: [BLOCK_Q, BLOCK_K].
        scores = tl.dot(queries, tl.trans(keys))
        # tl.dot needs both inputs in one dtype, so round the scores.
        weighted = tl.dot(scores.to(values.dtype), values, weighted)
    tl.store(out + head + rows[:, None] * D + width[None, :], weighted)


def fused(block_q):
    def run(q, k, v):
        _, heads, n, d = q.shape
        out = torch.empty_like(q)
        two_matmuls[(n // block_q, heads)](q, k, v, out, n, D=d, BLOCK_Q=block_q, BLOCK_K=64)
        return out

    return run


traffic = Experiment()


@traffic.inputs
def tensors(heads, sequence, device):
    return queries_keys_values(heads, sequence, device)


@traffic.variant
def separate():
    return lambda q, k, v: (q @ k.mT) @ v


@traffic.variant
def few():
    return fused(block_q=16)


@traffic.variant
def more():
    return fused(block_q=64)


@traffic.variant
def many():
    return fused(block_q=128)


@traffic.figure
def error(inputs, call):
    q, k, v = (tensor[0, -1].double() for tensor in inputs)
    exact = (q[-8:] @ k.T) @ v
    return (call()[0, -1, -8:] - exact).norm() / exact.norm()


skipping = Experiment()


@skipping.inputs
def tensors(heads, sequence, device):
    return queries_keys_values(heads, sequence, device)


def tiled_attention(q, k, v, **options):
    # PyTorch's memory-efficient kernel works tile by tile, as yours does.
    # We name it so that the same kernel runs in all three variants.
    with sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, **options)


@skipping.variant
def full():
    return tiled_attention


@skipping.variant
def masked(sequence, device):
    # The kernel adds this to the scores. It holds minus infinity above the diagonal, and 0 elsewhere.
    mask = torch.full((sequence, sequence), -torch.inf, device=device, dtype=torch.float16).triu(1)
    return lambda q, k, v: tiled_attention(q, k, v, attn_mask=mask)


@skipping.variant
def causal():
    return lambda q, k, v: tiled_attention(q, k, v, is_causal=True)


@skipping.figure
def difference(inputs, call):
    """From exact causal attention, over the first 64 queries of one head."""
    q, k, v = (tensor[0, 0, :64].double() for tensor in inputs)
    exact = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    return (call()[0, 0, :64] - exact).norm() / exact.norm()


def attend(q, k, v):
    return (q @ k.mT / q.shape[-1] ** 0.5).softmax(-1) @ v


def forward_and_backward(attention):
    def run(q, k, v, grad_out):
        return torch.autograd.grad(attention(q, k, v), (q, k, v), grad_out)

    return run


backward = Experiment()


@backward.inputs
def tensors(heads, sequence, device):
    q, k, v = (x.requires_grad_() for x in queries_keys_values(heads, sequence, device))
    return q, k, v, torch.randn_like(q)


@backward.variant
def stored():
    return forward_and_backward(attend)


@backward.variant
def recomputed():
    return forward_and_backward(F.scaled_dot_product_attention)


@backward.figure
def saved(call):
    """The bytes of the tensors that autograd keeps from the forward pass for the backward pass."""
    storages = {}

    def note(tensor):
        storage = tensor.untyped_storage()
        storages[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        call()
    return sum(storages.values())
