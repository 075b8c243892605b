"""One weight matrix, and a batch that decides what it waits for."""

import torch

from labs.authoring import Experiment

layer = Experiment()


@layer.inputs
def rows_and_weights(batch, width, variant, device):
    like = {"device": device, "dtype": torch.float16 if variant == "fp16" else torch.float32}
    return torch.randn(batch, width, **like), torch.randn(width, width, **like)


@layer.variant
def fp16():
    return lambda x, w: x @ w.T


@layer.variant
def fp32():
    return lambda x, w: x @ w.T


roofs = Experiment()


@roofs.inputs
def rows_and_weights(batch, device):
    like = {"device": device, "dtype": torch.float16}
    return torch.randn(batch, 8192, **like) / 64, torch.randn(8192, 8192, **like)


@roofs.variant
def library():
    return lambda x, w: x @ w.T


@roofs.variant
def small_tiles():
    import triton
    import triton.language as tl

    @triton.jit
    def matmul(x, w, out, WIDTH: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
        rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
        columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
        total = tl.zeros([TILE, TILE], tl.float32)
        for start in range(0, WIDTH, DEPTH):
            k = start + tl.arange(0, DEPTH)
            left = tl.load(x + rows[:, None] * WIDTH + k[None, :])
            right = tl.load(w + columns[None, :] * WIDTH + k[:, None])
            total += tl.dot(left, right)
        tl.store(out + rows[:, None] * WIDTH + columns[None, :], total)

    def run(x, w):
        out = torch.empty_like(x)
        matmul[len(x) // 16, len(w) // 16](x, w, out, WIDTH=len(w), TILE=16, DEPTH=128, num_warps=2)
        return out

    return run


@roofs.figure
def error(inputs, call):
    x, w = inputs
    return (call() - x @ w.T).abs().max()
