"""The bytes that an operator must read and write, if it touches each element that it needs once."""

from collections.abc import Iterable
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from brrrlab.engine.counting.matmul_flops import Arguments

Touched = list[tuple[torch.Tensor, int]]

# These replace their first argument, or only look at its shape.
IGNORES_SELF = {"copy", "fill", "zero", "normal", "uniform", "bernoulli", "random", "exponential"}
IGNORES_SELF |= {"_foreach_copy", "_foreach_zero"}
# These read only as much of their first argument as they return.
GATHERS = {"embedding", "index", "index_select", "gather", "take", "masked_select"}
GATHERS |= {"diagonal_copy", "narrow_copy", "select_copy", "slice_copy"}
# In place, these write only as much of their first argument as they are given.
SCATTERS = {
    "index_put",
    "_index_put_impl",
    "index_add",
    "index_copy",
    "scatter",
    "scatter_add",
    "scatter_reduce",
}


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def footprint(tensor: torch.Tensor) -> int:
    """The distinct bytes behind a tensor: an expanded dimension repeats them, a slice is only its part."""
    if tensor.layout != torch.strided or tensor.is_nested:
        stored = tensor._nnz() if tensor.is_sparse or tensor.is_sparse_csr else tensor.numel()
        return stored * tensor.element_size()
    if tensor.numel() == 0:
        return 0
    elements = 1
    span = 1  # From the first element to the last. Windows that overlap have more elements than this.
    for size, stride in zip(tensor.shape, tensor.stride(), strict=True):
        if stride:
            elements *= size
            span += (size - 1) * stride
    return min(elements, span) * tensor.element_size()


def storage_of(tensor: torch.Tensor) -> int:
    try:
        return tensor.untyped_storage().data_ptr()
    except (RuntimeError, NotImplementedError):  # Sparse and packed tensors have no single storage.
        return id(tensor)


def storage_bytes(tensor: torch.Tensor) -> int:
    return tensor.untyped_storage().nbytes() if tensor.layout is torch.strided else footprint(tensor)


def distinct(tensors: Iterable[torch.Tensor]) -> Touched:
    """`x * x` and `x @ x.T` read x once."""
    unique = {}
    for tensor in tensors:
        unique[_elements_of(tensor)] = tensor
    return [(tensor, footprint(tensor)) for tensor in unique.values()]


def _elements_of(tensor: torch.Tensor) -> object:
    """Equal for two views of the very same elements, in whatever order."""
    if tensor.layout != torch.strided or tensor.is_nested:
        return storage_of(tensor), 0, ()
    steps = []
    for stride, size in zip(tensor.stride(), tensor.shape, strict=True):
        if stride and size > 1:
            steps.append((stride, size))
    return storage_of(tensor), tensor.storage_offset(), tuple(sorted(steps))


def _are_the_same_view(one: torch.Tensor, other: object) -> bool:
    if not isinstance(other, torch.Tensor) or one.layout != torch.strided or one.is_nested:
        return False
    if (one.shape, one.dtype, one.device) != (other.shape, other.dtype, other.device):
        return False
    return _elements_of(one) == _elements_of(other) and one.stride() == other.stride()


def _ignores_first_argument(name: str, schema: torch.FunctionSchema) -> bool:
    if name == "bernoulli":  # Unless it works in place, its first argument holds the probabilities.
        return schema.is_mutable
    return name in IGNORES_SELF or name.endswith("_like") or name.startswith("new_")


def traffic(name: str, schema: torch.FunctionSchema, args: Arguments, out: Any) -> tuple[Touched, Touched]:
    """Each tensor that is read and each that is written, with its bytes."""
    # Python ends `x[1:] += y` by assigning the slice to itself. PyTorch sees that, and does nothing.
    if name == "copy" and schema.is_mutable and _are_the_same_view(args[0], args[1]):
        return [], []
    read = []
    written = tensors_in(out)
    for index, argument in enumerate(schema.arguments):
        tensors = tensors_in(args[index])
        # A fused optimiser declares that it writes the gradients, and does so only when unscaling them.
        if argument.alias_info and argument.alias_info.is_write and argument.name != "grads":
            written += tensors
        ignored = argument.is_out or (index == 0 and _ignores_first_argument(name, schema))
        if not ignored:
            read += tensors
    reads = distinct(read)
    writes = distinct(written)

    # Operators that pick from a table, or write into one, touch only a part of it.
    if name in GATHERS:
        return _capped(reads, args[0], writes[0][1]), writes
    if name.startswith("_embedding_bag") and "backward" not in name:
        return _capped(reads, args[0], args["indices"].numel() * args[0][0].nbytes), writes
    if name in ("nll_loss_forward", "nll_loss_backward", "nll_loss2d_forward", "nll_loss2d_backward"):
        return _capped(reads, args["self"], args["target"].numel() * args["self"].element_size()), writes
    if name in SCATTERS and schema.name.endswith("_"):
        size = _scattered(name, args) * args[0].element_size()
        accumulates = bool(args.get("accumulate")) or name.endswith(("_add", "_reduce"))
        return _capped(reads, args[0], size if accumulates else 0), _capped(writes, args[0], size)
    return reads, writes


def _scattered(name: str, args: Arguments) -> int:
    if "index_put" in name:
        indices = tuple(slice(None) if index is None else index for index in args["indices"])
        return int(args[0][indices].numel())
    return int(args["source" if name.startswith("index") else "index"].numel())


def _capped(touched: Touched, parent: torch.Tensor, limit: int) -> Touched:
    return [(tensor, min(size, limit) if tensor is parent else size) for tensor, size in touched]
