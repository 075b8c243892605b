"""Counts every operator that PyTorch dispatches.

Pricing an operator takes far longer than running a small one. But a long call repeats a few operators on the
same shapes, so each price is worked out once, and kept under the operator's signature.
"""

import dataclasses
import os
from collections import Counter
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch._ops import OpOverload

from brrrlab.engine.counting import inspection, matmul_flops, padding, pricing, traffic
from brrrlab.engine.counting.intercepting import Interceptor, Traits
from brrrlab.engine.counting.origins import Origins
from brrrlab.engine.operator_tables import CHEAP_POWERS
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import Access, Op

# The values in their arguments decide what these cost, and not only the shapes.
PRICED_EACH_TIME = {"index_put", "_index_put_impl", "_grouped_mm", "_scaled_grouped_mm"}
OP_FIELDS = [field.name for field in dataclasses.fields(Op)]


class _Price(NamedTuple):
    fields: tuple[Any, ...]  # Those of an Op.
    # Each tensor that is touched, by its position among the inputs and outputs, with its bytes.
    reads: list[tuple[int, int]]
    writes: list[tuple[int, int]]


class OperatorCounter(Interceptor):
    """With a `locator`, each operator also gets its site."""

    def __init__(self, locator: Locator | None = None) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self.ops: list[Op] = []
        self.read_bytes: Counter[int] = Counter()
        self.write_bytes: Counter[int] = Counter()
        """Traffic by storage, for telling how much of a table a generated kernel really touches."""
        self.input_bytes: dict[int, int] = {}
        """The size of each storage that was read before the call wrote to it."""
        self.switches: set[str] = set()
        self.origins = Origins(locator) if locator else None
        self._inspector = inspection.Inspector()
        self._prices: dict[tuple[object, ...], _Price] = {}

    def run_opaque(self, func: Any, args: Any, kwargs: dict[str, Any], caller: FrameType | None) -> Any:
        op = Op(str(func), "other", uncounted="it runs code that the counter cannot see")
        self._add(op, [], [], caller)
        return func(*args, **kwargs)

    def run(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], caller: FrameType | None
    ) -> Any:
        out = func._op(*args, **kwargs)  # What `func` would call.
        if traits.name == "lift_fresh" and out.is_cuda:
            self._count_upload(out, caller)
        elif not traits.is_free:
            self._count(func, traits, args, kwargs, out, caller)
        elif self.origins:
            self.origins.note_view(caller)
        return out

    def least_bytes(self, result: object) -> int:
        """The traffic that perfect fusion would leave: inputs read once, and results written once."""
        least = 0
        for storage, size in self.input_bytes.items():
            least += min(size, self.read_bytes[storage])
            least += min(size, self.write_bytes[storage])  # An input that was changed in place.
        for tensor, size in traffic.distinct(traffic.tensors_in(result)):
            if traffic.storage_of(tensor) not in self.input_bytes:
                least += size
        return least

    def _count(
        self,
        func: OpOverload,
        traits: Traits,
        args: Any,
        kwargs: dict[str, Any],
        out: Any,
        caller: FrameType | None,
    ) -> None:
        tensors: list[torch.Tensor] = []
        signature: list[object] = [id(func), *kwargs]
        flatten(args, tensors, signature)
        if kwargs:
            flatten(kwargs.values(), tensors, signature)
        input_count = len(tensors)
        flatten([out], tensors, signature)
        storages = [traffic.storage_of(tensor) for tensor in tensors]
        signature.append(_aliasing(tensors, storages))
        if traits.name in matmul_flops.FORMULAS:
            signature.append(pricing.may_use_tf32(traits.name))

        key = tuple(signature)
        price = self._prices.get(key)
        if price is None or traits.name in PRICED_EACH_TIME:
            price = self._prices[key] = _work_out(func, traits.name, args, kwargs, out, tensors)
            self.switches.update(_debugging_modes())

        op = Op(*price.fields)
        op.backward = torch._C._current_graph_task_id() != -1
        op.reads = _accesses(price.reads, tensors, storages)
        op.writes = _accesses(price.writes, tensors, storages)
        inputs = tensors[:input_count]
        op.takes_parameter = torch.nn.Parameter in map(type, inputs)
        if traits.name == "embedding" and self.origins:
            op.padding_share = padding.share_of(ids=args[1], vocabulary=len(args[0]))
        elif traits.name == "nll_loss_forward" and self.origins:
            op.padding_share = padding.ignored_share(labels=args[1], ignore_index=args[4])
        if self.origins and (len(self.ops) < inspection.FIRST_OPERATORS or op.bytes > inspection.LARGE_BYTES):
            self._inspector.inspect(op, func, args, kwargs, out)
        self._add(op, inputs, tensors[input_count:] if traits.allocates else [], caller)

    def _count_upload(self, tensor: torch.Tensor, caller: FrameType | None) -> None:
        """`torch.tensor(values, device="cuda")` hides its copy from dispatch modes, and shows only this."""
        op = pricing.describe("aten::_to_copy", "transfer", [tensor])
        op.read_bytes, op.out_shape = tensor.nbytes, tuple(tensor.shape)
        op.writes = (Access(traffic.storage_of(tensor), tensor.nbytes, tensor.nbytes),)
        self._add(op, [], [tensor], caller)

    def _add(
        self, op: Op, inputs: list[torch.Tensor], made: list[torch.Tensor], caller: FrameType | None
    ) -> None:
        for storage, size, storage_bytes in op.reads:
            self.read_bytes[storage] += size
            if storage not in self.write_bytes:  # This call did not make it, so it is an input.
                self.input_bytes[storage] = storage_bytes
        for storage, size, _ in op.writes:
            self.write_bytes[storage] += size
        if self.origins:
            self.origins.place(op, inputs, made, caller)
        self.ops.append(op)


def flatten(values: Any, tensors: list[torch.Tensor], signature: list[object]) -> None:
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
            signature.append(value)
        elif isinstance(value, (list, tuple)):
            signature.append(len(value))
            flatten(value, tensors, signature)
        else:
            signature.append(type(value))


def _aliasing(tensors: list[torch.Tensor], storages: list[int]) -> tuple[int, ...]:
    """Which of the tensors start at the same element, since `x * x` reads less than `x * y` does."""
    if len(set(storages)) == len(storages):
        return ()
    first_seen: dict[tuple[int, int], int] = {}
    pattern = []
    for position, (tensor, storage) in enumerate(zip(tensors, storages, strict=True)):
        offset = tensor.storage_offset() if tensor.layout is torch.strided and not tensor.is_nested else 0
        pattern.append(first_seen.setdefault((storage, int(offset)), position))
    return tuple(pattern)


def _work_out(
    func: OpOverload, name: str, args: Any, kwargs: dict[str, Any], out: Any, tensors: list[torch.Tensor]
) -> _Price:
    op, reads, writes = pricing.price(func, name, args, kwargs, out)
    positions = {id(tensor): position for position, tensor in enumerate(tensors)}
    return _Price(
        fields=tuple(getattr(op, field) for field in OP_FIELDS),
        reads=[(positions[id(tensor)], size) for tensor, size in reads],
        writes=[(positions[id(tensor)], size) for tensor, size in writes],
    )


def _accesses(
    touched: list[tuple[int, int]], tensors: list[torch.Tensor], storages: list[int]
) -> tuple[Access, ...]:
    accesses = []
    for position, size in touched:
        if size:
            accesses.append(Access(storages[position], size, traffic.storage_bytes(tensors[position])))
    return tuple(accesses)


def _debugging_modes() -> list[str]:
    modes = {
        "anomaly_detection": torch.is_anomaly_enabled(),
        "launch_blocking": os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
        "deterministic": torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic,
        "cudnn_off": not torch.backends.cudnn.enabled,
    }
    return [name for name, is_on in modes.items() if is_on]
