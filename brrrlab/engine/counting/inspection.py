"""Notes what an operator's shapes do not tell: its other arguments, and some facts about its values.

These show work that achieves nothing. Finding them out costs more than a tiny operator does, so only a call's
first operators are inspected, and after those its large ones.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from torch._ops import OpOverload

from brrrlab.engine.counting import padding
from brrrlab.measurement.operators import GATHERS, PRODUCTS, Op, Zeros

FIRST_OPERATORS = 2000
LARGE_BYTES = 2**20
# Reading values makes the host wait for the GPU. It is for matmuls and gathers of at least these sizes.
LEAST_GPU_FLOPS = 2**30
LEAST_CPU_FLOPS = 2**24
LEAST_GATHERED_BYTES = 2**18
LOOKS_PER_DOUBLING = 100  # The least sizes keep rising, so that a long call gets few looks.
SAMPLED_ROWS = 256
ELEMENTS_AT_ONCE = 2**22  # This bounds the memory that a look takes.

PLAIN_VALUES = (int, float, str, type(None), torch.dtype, torch.device, torch.layout, torch.memory_format)


class Inspector:
    def __init__(self) -> None:
        self._recipes: dict[tuple[object, ...], int] = {}
        self._looks = 0

    def inspect(self, op: Op, func: OpOverload, args: Any, kwargs: dict[str, Any], out: Any) -> None:
        if op.backward or op.family == "transfer" or func.namespace != "aten":
            return
        recipe: list[object] = [id(func), *kwargs]
        if not _draws_at_random(func, args, kwargs) and _describe((*args, *kwargs.values()), op, recipe):
            op.recipe = self._recipes.setdefault(tuple(recipe), len(self._recipes) + 1)
        if op.matmul_flops or op.write_bytes >= LEAST_GATHERED_BYTES:
            with suppress(torch.OutOfMemoryError):  # The user's code may have left no room for a look.
                self._look_at_values(op, args, out)

    def _look_at_values(self, op: Op, args: Any, out: Any) -> None:
        rise = 2 ** (self._looks // LOOKS_PER_DOUBLING)
        least_flops = rise * (LEAST_GPU_FLOPS if op.on_gpu else LEAST_CPU_FLOPS)
        if op.plain_name in PRODUCTS and op.matmul_flops >= least_flops:
            self._looks += 1
            op.zeros = _zeros_in_a_factor(*args[-2:])
        elif op.plain_name in GATHERS and op.write_bytes >= rise * LEAST_GATHERED_BYTES:
            if op.shapes and op.out_shape == op.shapes[0]:
                self._looks += 1
                op.changes_nothing = _are_equal(args[0], out)


@cache
def _is_seeded(func: OpOverload) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags


def _draws_at_random(func: OpOverload, args: Any, kwargs: dict[str, Any]) -> bool:
    if not _is_seeded(func):
        return False
    # Attention has that tag, and draws only for its dropout.
    for position, argument in enumerate(func._schema.arguments):
        if argument.name == "dropout_p":
            return bool(args[position] if position < len(args) else kwargs.get("dropout_p"))
    return True


def _describe(values: Iterable[Any], op: Op, recipe: list[object]) -> bool:
    """Add all about `values` to `recipe`, but for what their tensors hold. False if that cannot be done."""
    for value in values:
        if isinstance(value, torch.Tensor):
            # A GPU's operator may take a number in a CPU tensor, which can change with no operator to see.
            if not _is_dense(value) or value.is_cuda != op.on_gpu:
                return False
            recipe += (value.shape, value.stride(), value.storage_offset(), value.dtype, value.is_conj())
        elif isinstance(value, (list, tuple)):
            recipe.append(len(value))
            if not _describe(value, op, recipe):
                return False
        elif isinstance(value, PLAIN_VALUES):
            recipe += (type(value), value)
        else:
            return False
    return True


def _is_dense(tensor: torch.Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested


def _zeros_in_a_factor(left: torch.Tensor, right: torch.Tensor) -> Zeros | None:
    """Of the factor with more of them. None unless they are at least half of it."""
    found = []
    # In each, a row is what one element of the product is summed over.
    for factor, matrix in enumerate([left, right.mT if right.dim() > 1 and _is_dense(right) else right]):
        if matrix.dim() < 2 or not _is_dense(matrix) or not padding.can_be_read(matrix):
            continue
        width = matrix.shape[-1]
        nonzeros = _nonzeros_in_some_rows(matrix)
        share = 1 - float(nonzeros.mean()) / width
        if 0.5 <= share < 1:  # Nothing but zeros is a stand-in, or a layer that has yet to be trained.
            found.append(Zeros(factor, share, float((nonzeros == 0).mean()), int(nonzeros.max())))
    return max(found, key=lambda zeros: zeros.share, default=None)


def _nonzeros_in_some_rows(matrix: torch.Tensor) -> np.ndarray[Any, Any]:
    *sizes, width = matrix.shape
    count = min(SAMPLED_ROWS, math.prod(sizes), max(1, ELEMENTS_AT_ONCE // width))
    # Evenly spaced rows could fall in step with a pattern. PyTorch's generator is the user's, so use another.
    chosen = np.random.default_rng(0).choice(math.prod(sizes), count, replace=False)
    rows = matrix[tuple(torch.from_numpy(index) for index in np.unravel_index(chosen, sizes))]
    return (rows != 0).sum(1, dtype=torch.int32).cpu().numpy()


def _are_equal(source: torch.Tensor, result: torch.Tensor) -> bool | None:
    """None if it cannot be told, or says nothing: any order of a stand-in, such as all zeros, is the same."""
    if not (_is_dense(source) and padding.can_be_read(source)) or source.element_size() == 1:
        return None
    rows = max(1, ELEMENTS_AT_ONCE * len(source) // source.numel())
    is_varied = False
    for before, after in zip(source.split(rows), result.split(rows), strict=True):
        if not torch.equal(before, after):
            return False
        is_varied = is_varied or bool((before != source[(0,) * source.dim()]).any())
    return is_varied or None
