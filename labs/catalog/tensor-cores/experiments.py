"""Matmuls have hardware of their own, and it has conditions."""

import torch

from labs.authoring import Experiment

kinds = Experiment()


@kinds.inputs
def matrices(n, device):
    dtype = torch.float16 if device.type == "cuda" else torch.float32
    return tuple(torch.randn(n, n, device=device, dtype=dtype) for _ in range(2))


@kinds.variant
def matmul():
    return lambda a, b: a @ b


@kinds.variant
def product():
    return lambda a, b: a * b


@kinds.variant
def total():
    return lambda a, b: a.sum()


@kinds.variant
def softmax():
    return lambda a, b: a.softmax(-1)


def relative_error(result, exact):
    return (result.double() - exact).norm() / exact.norm()


INT8_STEP = 4 / 127  # Normal values, cut off at four standard deviations.
formats = Experiment()


@formats.inputs
def matrices(n, device):
    return torch.randn(n, n, device=device), torch.randn(n, n, device=device).T


@formats.variant
def fp32():
    return torch.mm


@formats.variant
def tf32():
    def run(a, b):
        torch.set_float32_matmul_precision("high")
        try:
            return a @ b
        finally:
            torch.set_float32_matmul_precision("highest")

    return run


@formats.variant
def bf16(inputs):
    a, b = (matrix.bfloat16() for matrix in inputs)
    return lambda *_: a @ b


@formats.variant
def fp16(inputs):
    a, b = (matrix.half() for matrix in inputs)
    return lambda *_: a @ b


@formats.variant
def fp8(inputs, device):
    a, b = (matrix.to(torch.float8_e4m3fn) for matrix in inputs)
    one = torch.ones((), device=device)
    return lambda *_: torch._scaled_mm(a, b, one, one, out_dtype=torch.bfloat16)


@formats.variant
def int8(inputs):
    a, b = ((matrix / INT8_STEP).round().clamp(-127, 127).to(torch.int8) for matrix in inputs)
    return lambda *_: torch._int_mm(a, b)


@formats.figure
def error(inputs, call, variant):
    a, b = inputs
    result = call()[:64].double() * (INT8_STEP**2 if variant == "int8" else 1)
    return relative_error(result, a[:64].double() @ b.double())


def rounded(x):
    """x as it comes back from int8, with one scale for each row."""
    step = x.abs().amax(-1, keepdim=True) / 127
    return (x / step).round() * step


LOUD = 4
outliers = Experiment()


@outliers.inputs
def activations_and_weights(loudness, device):
    x, w = torch.randn(256, 1024, device=device), torch.randn(1024, 1024, device=device)
    x[:, :LOUD] *= loudness
    return x, w


@outliers.variant
def weights_only():
    return lambda x, w: x @ rounded(w).T


@outliers.variant
def both():
    return lambda x, w: rounded(x) @ rounded(w).T


@outliers.variant
def set_aside():
    return lambda x, w: x[:, :LOUD] @ w[:, :LOUD].T + rounded(x[:, LOUD:]) @ rounded(w[:, LOUD:]).T


@outliers.variant
def smoothed():
    def run(x, w):
        scale = (x.abs().amax(0) / w.abs().amax(0)).sqrt()
        return rounded(x / scale) @ rounded(w * scale).T

    return run


@outliers.figure
def error(inputs, call):
    """Measured against the size of what the quiet channels contribute."""
    x, w = (matrix.double() for matrix in inputs)
    return (call() - x @ w.T).norm() / (x[:, LOUD:] @ w[:, LOUD:].T).norm()


sizes = Experiment()


@sizes.inputs
def matrices(n, variant, device):
    n -= variant == "odd"
    return tuple(torch.randn(n, n, device=device, dtype=torch.float16) for _ in range(2))


@sizes.variant
def aligned():
    return torch.mm


@sizes.variant
def odd():
    return torch.mm
