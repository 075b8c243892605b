"""Counts a very long call, and picks the excerpts of it that are worth tracing.

    steps    a b a b a b a b a b a b a b a b M c d c d c d c d c d
    listed   a b a b             a b         M c d c d         c d

Each operator is a *step*. Steps of one *kind* have the same operator, site, shapes and types, and so the same
FLOPs and bytes. Only some are *listed*, with the tensors that they touched, and only those will be traced.
The rest are tallied, and shared out among the listed ones of their kind. So totals stay exact.

A step is listed if its kind is new or heavy, if the host was slow over it, or if a regular sample is due.
"""

import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import Any

from torch import Tensor, strided
from torch._C import _current_graph_task_id
from torch._ops import OpOverload
from torch.nn import Parameter

from brrrlab.engine.counting import pricing
from brrrlab.engine.counting.intercepting import Traits
from brrrlab.engine.counting.matmul_flops import FORMULAS
from brrrlab.engine.counting.operators import PRICED_EACH_TIME, OperatorCounter, flatten
from brrrlab.engine.counting.origins import Origins
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import SLOW_STEP_S, Access, Op, Step

FEWEST_EXAMPLES = 8  # A kind is new until it has so many examples.
EXCERPT_STEPS = 150
SAMPLE_EVERY_STEPS = 10_007  # A prime, so that the samples fall on different parts of a loop.
# A GPU's time does not show on the host's clock. An operator this large may take it a millisecond.
HEAVY_BYTES = 2**30
HEAVY_FLOPS = 1e11
# These cost the same at any index.
AT_AN_INDEX = {"select_backward", "slice_backward", "select_scatter", "slice_scatter"}
PLAIN_TENSORS = (Tensor, Parameter)


@dataclass(slots=True)
class _Kind:
    listed: Step
    unlisted: Step
    examples: list[Op] = field(default_factory=list)
    """The listed steps that stand for the others."""
    was_seen: bool = False
    repeats: int = 0
    """How many of its steps are not listed."""
    most_held_bytes: int = 0


class Skimmer(OperatorCounter):
    """Until `has_skipped`, its `ops` are complete, and it may be taken for an ordinary counter."""

    origins: Origins

    def __init__(self, locator: Locator, most_in_full: int) -> None:
        super().__init__(locator)
        self.steps: list[Step] = []
        self.has_skipped = False
        self._most_in_full = most_in_full
        self._kinds: dict[tuple[object, ...], _Kind] = {}
        self._repeats = 0
        self._excerpt_ends = 0
        self._counted_anyway: set[int] = set()  # The positions in `ops` of steps that are not listed.
        self._unlisted_results: set[int] = set()  # The storages that such a step was the last to fill.
        self._traceable_reads: list[tuple[Op, tuple[Access, ...]]] = []
        self._ops_after_last_step = 0
        self._queued_s: dict[int, float] = {}  # By thread.
        self._last_step_s = time.perf_counter()

    def abridged(self) -> list[Op]:
        """The listed operators, each with the number of calls that it stands for."""
        for kind in self._kinds.values():
            if kind.repeats:
                each, left_over = divmod(kind.repeats, len(kind.examples))
                for number, op in enumerate(reversed(kind.examples)):
                    op.calls = 1 + each + (number < left_over)
                last = kind.examples[-1]
                last.held_bytes = max(last.held_bytes, kind.most_held_bytes)
        for op, reads in self._traceable_reads:
            op.reads = reads
        return [op for position, op in enumerate(self.ops) if position not in self._counted_anyway]

    def _count(
        self,
        func: OpOverload,
        traits: Traits,
        args: Any,
        kwargs: dict[str, Any],
        out: Any,
        caller: FrameType | None,
    ) -> None:
        step_s = time.perf_counter() - self._last_step_s
        is_slow = step_s >= SLOW_STEP_S and step_s - self._newly_queued_s() >= SLOW_STEP_S
        kind, outputs = self._kind_of(func, traits, args, kwargs, out, caller)
        position = len(self.steps)
        # A handwritten kernel, for one, is counted between two steps. It is traced with the second.
        follows_other_work = len(self.ops) > self._ops_after_last_step
        if len(kind.examples) < FEWEST_EXAMPLES or follows_other_work or position % SAMPLE_EVERY_STEPS == 0:
            self._excerpt_ends = position + EXCERPT_STEPS

        if is_slow or position < self._excerpt_ends:
            # What leads up to a loop happens once, and the profiler is slow just after it is switched on.
            is_typical = kind.was_seen and not is_slow and self.steps[-1].is_listed
            kind.was_seen = True
            self.steps.append(kind.listed)
            super()._count(func, traits, args, kwargs, out, caller)
            op = self.ops[-1]
            self._note_links(op)
            if is_typical and _can_stand_for_others(op, traits):
                kind.examples.append(op)
        else:
            self.steps.append(kind.unlisted)
            kind.repeats += 1
            self._repeats += 1
            # An excerpt is dearer to trace than as many steps of a whole call, so most must be left out.
            if position < self._most_in_full or 2 * self._repeats < position:
                self._counted_anyway.add(len(self.ops))
                super()._count(func, traits, args, kwargs, out, caller)
            else:
                self.has_skipped = True
            for storage in self.origins.note_result(kind.examples[0], outputs if traits.allocates else []):
                self._unlisted_results.add(storage.data_ptr())
            if self.origins.held_bytes > kind.most_held_bytes:
                kind.most_held_bytes = self.origins.held_bytes
        self._ops_after_last_step = len(self.ops)
        self._last_step_s = time.perf_counter()

    def _newly_queued_s(self) -> float:
        """How long other programs have kept this thread from a core, since we last asked."""
        thread = threading.get_ident()
        before_s = self._queued_s.get(thread)
        self._queued_s[thread] = _run_queue_wait_s()
        return 0 if before_s is None else self._queued_s[thread] - before_s

    def _note_links(self, op: Op) -> None:
        """What an unlisted step made would pass for an older tensor, so such reads are to be forgotten."""
        reads = tuple(access for access in op.reads if access.storage not in self._unlisted_results)
        if len(reads) < len(op.reads):
            self._traceable_reads.append((op, reads))
        self._unlisted_results.difference_update(access.storage for access in op.writes)

    def _kind_of(
        self,
        func: OpOverload,
        traits: Traits,
        args: Any,
        kwargs: dict[str, Any],
        out: Any,
        caller: FrameType | None,
    ) -> tuple[_Kind, list[Tensor]]:
        """The step's kind, and its outputs. This runs for every step, so the usual cases are taken first."""
        inputs: list[Tensor] = []
        signature: list[object] = [id(func)]
        addresses = set()
        for value in args:
            if type(value) in PLAIN_TENSORS and value.layout is strided and not value.is_nested:
                inputs.append(value)
                signature += (value.shape, value.stride(), value.dtype, value.is_cuda)
                addresses.add(value.data_ptr())
            elif type(value) is not int or not _takes_any_number(traits):
                flatten((value,), inputs, signature)
        signature.append(len(addresses))  # `x * x` reads less than `x * y` does.
        if kwargs:
            flatten(kwargs.items(), inputs, signature)
        outputs: list[Tensor] = []
        flatten((out,), outputs, signature)
        if traits.name in FORMULAS:
            signature.append(pricing.may_use_tf32(traits.name))
        is_backward = _current_graph_task_id() != -1
        signature += (is_backward, self.origins.site_of(is_backward, False, inputs, caller))

        key = tuple(signature)
        kind = self._kinds.get(key)
        if kind is None:
            kind = _Kind(Step(traits.name, is_backward, True), Step(traits.name, is_backward, False))
            self._kinds[key] = kind
        return kind, outputs


def _run_queue_wait_s() -> float:
    """How long this thread has waited for a core. Zero where the kernel does not say."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    except OSError:
        return 0


def _takes_any_number(traits: Traits) -> bool:
    """`x * turn` costs the same in every turn. Only a power's cost depends on its number."""
    return (traits.is_pointwise and traits.name != "pow") or traits.name in AT_AN_INDEX


def _can_stand_for_others(op: Op, traits: Traits) -> bool:
    if "index_put" in traits.name:  # Only with a mask do the values decide how much it writes.
        has_a_fixed_price = {"bool", "uint8"}.isdisjoint(op.dtypes)
    else:
        has_a_fixed_price = traits.name not in PRICED_EACH_TIME
    return has_a_fixed_price and op.bytes < HEAVY_BYTES and op.flops < HEAVY_FLOPS
