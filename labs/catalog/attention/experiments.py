"""Attention: the same result with and without the matrix of scores."""

import torch
import torch.nn.functional as F

from labs.authoring import Experiment


def queries_keys_values(heads, sequence, device):
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    return tuple(torch.randn(1, heads, sequence, 64, device=device, dtype=dtype) for _ in range(3))


def attend(q, k, v):
    scores = q @ k.mT / q.shape[-1] ** 0.5  # [heads, sequence, sequence]
    return scores.softmax(-1) @ v


lengths = Experiment()


@lengths.inputs
def tensors(heads, sequence, device):
    return queries_keys_values(heads, sequence, device)


@lengths.variant
def naive():
    return attend


@lengths.variant
def compiled():
    # The compiler knows this very formula by sight and would call Flash. Without that, it can only fuse.
    return torch.compile(attend, fullgraph=True, dynamic=False, options={"pattern_matcher": False})


@lengths.variant
def flash():
    return F.scaled_dot_product_attention


sparse = Experiment()


@sparse.inputs
def tensors(sequence, device):
    return queries_keys_values(16 if device.type == "cuda" else 4, sequence, device)


@sparse.variant
def dense():
    return F.scaled_dot_product_attention


@sparse.variant
def masked(sequence, window, inputs):
    block = torch.arange(sequence, device=inputs[0].device) // window
    mask = torch.where(block[:, None] == block[None, :], 0, -torch.inf).to(inputs[0].dtype)
    return lambda q, k, v: F.scaled_dot_product_attention(q, k, v, attn_mask=mask)


@sparse.variant
def skipped(window):
    # Each block of neighbours becomes a short sequence of its own.
    return lambda *qkv: F.scaled_dot_product_attention(*(x.view(1, -1, window, 64) for x in qkv))


def split_attention(splits):
    import triton
    import triton.language as tl

    @triton.jit
    def attend_part(q, k, v, sums, peaks, totals, keys, splits, D: tl.constexpr, BLOCK: tl.constexpr):
        """One head's query against one share of its keys, with an online softmax."""
        part, d = tl.program_id(0), tl.arange(0, D)
        query = tl.load(q + (part // splits) * D + d).to(tl.float32) / D**0.5
        peak, total, weighted = float("-inf"), 0.0, tl.zeros([D], tl.float32)
        for start in range(0, keys, BLOCK):
            places = (part * keys + start + tl.arange(0, BLOCK))[:, None] * D + d[None, :]
            scores = tl.sum(tl.load(k + places).to(tl.float32) * query[None, :], 1)
            new_peak = tl.maximum(peak, tl.max(scores))
            fade, powers = tl.exp(peak - new_peak), tl.exp(scores - new_peak)
            total = total * fade + tl.sum(powers)
            weighted = weighted * fade + tl.sum(powers[:, None] * tl.load(v + places).to(tl.float32), 0)
            peak = new_peak
        tl.store(sums + part * D + d, weighted / total)
        tl.store(peaks + part, peak)
        tl.store(totals + part, total)

    def run(q, k, v):  # q: [heads, 1, 128]. k and v: [heads, keys, 128].
        heads, keys, _ = k.shape
        sums = q.new_empty(heads, splits, 128, dtype=torch.float32)
        peaks, totals = q.new_empty(2, heads, 1, splits, dtype=torch.float32)
        attend_part[(heads * splits,)](q, k, v, sums, peaks, totals, keys // splits, splits, D=128, BLOCK=64)
        return (peaks + totals.log()).softmax(-1) @ sums

    return run


decoding = Experiment()


@decoding.inputs
def one_query_a_head(variant, device):
    heads, keys = (16, 65536) if variant == "alone" else (16 * 16, 4096)
    return tuple(torch.randn(heads, n, 128, device=device, dtype=torch.float16) for n in (1, keys, keys))


@decoding.variant
def alone(splits):
    return split_attention(splits)


@decoding.variant
def crowd(splits):
    return split_attention(splits)


@decoding.figure
def error(inputs, call):
    exact = attend(*(tensor[-2:].double() for tensor in inputs))
    return (call()[-2:] - exact).norm() / exact.norm()
