"""Remembers the price of each operator.

Pricing an operator takes far longer than running a small one. But a long call repeats a few operators on the
same shapes, so each price is worked out once, and kept under the operator's *signature*: all about its
arguments and results that the price can depend on.
"""

import dataclasses
from typing import Any

import torch
from torch._ops import OpOverload

from brrrlab.engine.counting import matmul_flops, pricing, traffic
from brrrlab.engine.counting.intercepting import Traits
from brrrlab.engine.operator_tables import CHEAP_POWERS
from brrrlab.measurement.operators import Op

# The values in their arguments can decide what these cost, and not only the shapes.
BY_VALUES = {"index_put", "_index_put_impl", "_grouped_mm", "_scaled_grouped_mm"}
# These cost the same at any index, which comes after their third argument.
AT_AN_INDEX = {"select_backward", "slice_backward", "select_scatter", "slice_scatter"}
OP_FIELDS = [field.name for field in dataclasses.fields(Op)]


@dataclasses.dataclass(eq=False, slots=True)
class Price:
    op: Op
    fields: tuple[Any, ...]
    """Those of `op`, from which a copy is quickly made."""
    reads: list[tuple[int, int]]
    writes: list[tuple[int, int]]
    """Each tensor that is touched, by its position among the inputs and outputs, with its bytes."""
    was_listed: bool = False


class PriceList:
    def __init__(self) -> None:
        self._prices: dict[tuple[object, ...], Price] = {}

    def look_up(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], out: Any
    ) -> tuple[Price, list[torch.Tensor], list[torch.Tensor]]:
        """The price of this call, and the tensors among its inputs and its outputs."""
        name = traits.name
        inputs: list[torch.Tensor] = []
        outputs: list[torch.Tensor] = []
        signature: list[object] = [id(func)]
        # `x * turn` costs the same in every turn. Only a power's cost depends on its number.
        any_number = traits.is_pointwise and name != "pow"
        flatten(args[:3] if name in AT_AN_INDEX else args, inputs, signature, any_number)
        if kwargs:
            signature += kwargs
            flatten(kwargs.values(), inputs, signature)
        flatten((out,), outputs, signature)
        tensors = inputs + outputs
        signature.append(_aliasing(tensors))
        if name in matmul_flops.FORMULAS and inputs[0].dtype is torch.float32:
            signature.append(pricing.may_use_tf32(name))

        key = tuple(signature)
        price = self._prices.get(key)
        if price is None:
            price = _work_out(func, name, args, kwargs, out, tensors)
            if not _depends_on_values(name, inputs):
                self._prices[key] = price
        return price, inputs, outputs

    def of_other_work(self, op: Op) -> Price:
        """One price for all handwritten kernels, or uploads, that were described alike."""
        key = (op.name, op.shapes, op.dtypes, op.bytes)
        if key not in self._prices:
            self._prices[key] = Price(dataclasses.replace(op), fields=(), reads=[], writes=[])
        return self._prices[key]


def flatten(
    values: Any, tensors: list[torch.Tensor], signature: list[object], any_number: bool = False
) -> None:
    """Collect the tensors among `values`, and all about `values` that a price can depend on."""
    for value in values:
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            if value.layout is torch.strided and not value.is_nested:
                signature += (value.shape, value.stride(), value.dtype, value.is_cuda)
            else:
                signature.append(object())  # Equal to nothing, so that it is priced afresh.
        elif isinstance(value, float):
            # Only `pow` cares which float it gets. A schedule of others would make every signature new.
            signature.append(value if value in CHEAP_POWERS else float)
        elif value is None or isinstance(value, (int, str)):
            signature.append(type(value) if any_number else value)
        elif isinstance(value, (list, tuple)):
            signature.append(len(value))
            flatten(value, tensors, signature)
        else:
            signature.append(type(value))


def _aliasing(tensors: list[torch.Tensor]) -> tuple[int, ...]:
    """Which of the tensors start at the same element, since `x * x` reads less than `x * y` does."""
    first_seen: dict[object, int] = {}
    pattern: list[int] = []
    for tensor in tensors:
        pattern.append(first_seen.setdefault(_start_of(tensor), len(pattern)))
    return tuple(pattern)


def _start_of(tensor: torch.Tensor) -> object:
    try:
        return tensor.data_ptr() or id(tensor)  # A subclass that wraps other tensors has no address.
    except RuntimeError:  # Nor has a sparse or packed tensor.
        return id(tensor)


def _depends_on_values(name: str, inputs: list[torch.Tensor]) -> bool:
    if "index_put" in name:  # Only with a mask do the values decide how much it writes.
        return any(tensor.dtype in (torch.bool, torch.uint8) for tensor in inputs)
    return name in BY_VALUES


def _work_out(
    func: OpOverload, name: str, args: Any, kwargs: dict[str, Any], out: Any, tensors: list[torch.Tensor]
) -> Price:
    op, reads, writes = pricing.price(func, name, args, kwargs, out)
    positions = {id(tensor): position for position, tensor in enumerate(tensors)}
    fields = tuple(getattr(op, field) for field in OP_FIELDS)
    return Price(op, fields, _by_position(reads, positions), _by_position(writes, positions))


def _by_position(touched: traffic.Touched, positions: dict[int, int]) -> list[tuple[int, int]]:
    return [(positions[id(tensor)], size) for tensor, size in touched if size]
