"""Counts every operator that PyTorch dispatches."""

import os
import time
from collections import Counter
from dataclasses import dataclass
from types import FrameType
from typing import Any

import torch
from torch._ops import OpOverload

from brrrlab.engine.counting import inspection, padding, pricing, traffic
from brrrlab.engine.counting.intercepting import Interceptor, Traits, is_on_meta, is_upload
from brrrlab.engine.counting.origins import Origins
from brrrlab.engine.counting.price_list import Price, PriceList
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import NOWHERE, Access, Op, Site


@dataclass(slots=True)
class Priced:
    """A call of an operator that has just run. It holds the tensors, so it must not be kept."""

    func: OpOverload
    traits: Traits
    args: Any
    kwargs: dict[str, Any]
    out: Any
    inputs: list[torch.Tensor]
    outputs: list[torch.Tensor]
    price: Price
    is_backward: bool
    site: Site
    returned_s: float
    """By the host's clock, before any time went to pricing it."""

    @property
    def made(self) -> list[torch.Tensor]:
        return self.outputs if self.traits.allocates else []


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
        self._prices = PriceList()

    def run_opaque(self, func: Any, args: Any, kwargs: dict[str, Any], caller: FrameType | None) -> Any:
        op = Op(str(func), "other", uncounted="it runs code that the counter cannot see")
        self._add_unpriced(op, [], caller)
        self.after_other_work(is_opaque=True)
        return func(*args, **kwargs)

    def run(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], caller: FrameType | None
    ) -> Any:
        out = func._op(*args, **kwargs)  # What `func` would call.
        if is_upload(traits, out):
            self._count_upload(out, caller)
        elif not (traits.is_free or is_on_meta(out)):
            self._count(func, traits, args, kwargs, out, caller)
        elif self.origins:
            self.origins.note_view(caller)
        return out

    def after_other_work(self, is_opaque: bool = False) -> None:
        """The last of `ops` is no ordinary operator, but a handwritten kernel, an upload or an opaque one."""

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
        returned_s = time.perf_counter()
        price, inputs, outputs = self._prices.look_up(func, traits, args, kwargs, out)
        is_backward = torch._C._current_graph_task_id() != -1
        site = NOWHERE
        if self.origins:
            site = self.origins.site_of(is_backward, price.op.family == "transfer", inputs, caller)
        call = Priced(func, traits, args, kwargs, out, inputs, outputs, price, is_backward, site, returned_s)
        self._take(call)

    def _take(self, call: Priced) -> None:
        """This counter lists every operator. A skimmer chooses."""
        self._list(call)

    def _list(self, call: Priced) -> Op:
        """Add the operator to `ops`, with the tensors that it touched."""
        price, name = call.price, call.traits.name
        if not price.was_listed:
            price.was_listed = True
            self.switches.update(_debugging_modes())
        op = Op(*price.fields)
        op.backward, op.site = call.is_backward, call.site
        tensors = call.inputs + call.outputs
        op.reads = _accesses(price.reads, tensors)
        op.writes = _accesses(price.writes, tensors)
        op.takes_parameter = torch.nn.Parameter in map(type, call.inputs)
        if self.origins:
            op.parameters = sum([_is_of_a_parameter(tensors[position]) for position, _ in price.reads])
            if name == "embedding":
                op.padding_share = padding.share_of(ids=call.args[1], vocabulary=len(call.args[0]))
            elif name == "nll_loss_forward":
                op.padding_share = padding.ignored_share(labels=call.args[1], ignore_index=call.args[4])
            if len(self.ops) < inspection.FIRST_OPERATORS or op.bytes > inspection.LARGE_BYTES:
                self._inspector.inspect(op, call.func, call.args, call.kwargs, call.out)
            self.origins.note_listed(op, call.made)
        self._add(op)
        return op

    def _count_upload(self, tensor: torch.Tensor, caller: FrameType | None) -> None:
        op = pricing.describe("aten::_to_copy", "transfer", [tensor])
        op.read_bytes, op.out_shape = tensor.nbytes, tuple(tensor.shape)
        op.writes = (Access(traffic.storage_of(tensor), tensor.nbytes, tensor.nbytes),)
        self._add_unpriced(op, [tensor], caller)
        self.after_other_work()

    def _add_unpriced(self, op: Op, made: list[torch.Tensor], caller: FrameType | None) -> None:
        if self.origins:
            self.origins.place(op, [], made, caller)
        self._add(op)

    def _add(self, op: Op) -> None:
        for storage, size, storage_bytes in op.reads:
            self.read_bytes[storage] += size
            if storage not in self.write_bytes:  # This call did not make it, so it is an input.
                self.input_bytes[storage] = storage_bytes
        for storage, size, _ in op.writes:
            self.write_bytes[storage] += size
        self.ops.append(op)


def _accesses(touched: list[tuple[int, int]], tensors: list[torch.Tensor]) -> tuple[Access, ...]:
    accesses = []
    for position, size in touched:
        tensor = tensors[position]
        try:
            storage = tensor.untyped_storage()
            accesses.append(Access(storage.data_ptr(), size, storage.nbytes()))
        except RuntimeError:  # It is sparse or packed, or all zeros with no memory behind it.
            accesses.append(Access(traffic.storage_of(tensor), size, traffic.storage_bytes(tensor)))
    return tuple(accesses)


def _is_of_a_parameter(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, torch.nn.Parameter) or isinstance(tensor._base, torch.nn.Parameter)


def _debugging_modes() -> list[str]:
    modes = {
        "anomaly_detection": torch.is_anomaly_enabled(),
        "launch_blocking": os.environ.get("CUDA_LAUNCH_BLOCKING") == "1",
        "deterministic": torch.are_deterministic_algorithms_enabled() or torch.backends.cudnn.deterministic,
        "cudnn_off": not torch.backends.cudnn.enabled,
    }
    return [name for name, is_on in modes.items() if is_on]
