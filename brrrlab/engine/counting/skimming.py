"""Counts a very long call, and picks the excerpts of it that are worth tracing.

    steps    a b a b a b a b a b a b a b a b M c d c d c d c d c d
    listed   a b a b             a b         M c d c d         c d

Each operator is a *step*, and like steps are of one *kind*: see kinds.py. Only some are *listed*, with the
tensors that they touched, and only those will be traced. The rest are tallied, and shared out among the
listed ones of their kind. So the totals cover every step.

A step is listed if its kind is new or heavy, if the host was slow over it, or if a regular sample is due.
"""

import threading
import time
from pathlib import Path
from typing import NamedTuple

from brrrlab.engine.counting import traffic
from brrrlab.engine.counting.kinds import Kind, Kinds
from brrrlab.engine.counting.operators import OperatorCounter, Priced
from brrrlab.engine.counting.origins import Origins
from brrrlab.engine.counting.price_list import Price
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import OTHER_WORK, SLOW_STEP_S, Access, Op, Step

FEWEST_EXAMPLES = 8  # A kind is new until it has so many examples.
FEWEST_EXAMPLES_OF_AN_OUTGROWTH = 2  # Its neighbours in size have examples too, so chance evens out.
EXCERPT_STEPS = 150
# An excerpt is far dearer to trace than as many steps of a whole call. Leaving out fewer would save nothing.
LEAST_UNLISTED_SHARE = 0.75
SAMPLE_EVERY_STEPS = 10_007  # A prime, so that the samples fall on different parts of a loop.
# A GPU's time does not show on the host's clock. An operator this large may take it a millisecond.
HEAVY_BYTES = 2**30
HEAVY_FLOPS = 1e11


class _Counted(NamedTuple):
    """A step that is in `ops`, whether or not it is to be listed."""

    name: str
    allocates: bool
    price: Price
    is_slow: bool
    position: int


class Skimmer(OperatorCounter):
    """Until `has_skipped`, its `ops` are complete, and it may be taken for an ordinary counter."""

    origins: Origins

    def __init__(self, locator: Locator, most_in_full: int) -> None:
        super().__init__(locator)
        self.steps: list[Step] = []
        self.has_skipped = False
        self._most_in_full = most_in_full
        self._early_steps: list[_Counted] = []
        self._kinds = Kinds()
        self._repeats = 0
        self._excerpt_ends = 0
        self._counted_anyway: set[int] = set()  # The positions in `ops` of steps that are not listed.
        self._unlisted_results: set[int] = set()  # The storages that such a step was the last to fill.
        self._traceable_reads: list[tuple[Op, tuple[Access, ...]]] = []
        self._queued_s: dict[int, float] = {}  # By thread.
        self._last_step_s = time.perf_counter()

    def abridged(self) -> list[Op]:
        """The listed operators, each with the number of calls that it stands for."""
        self._kinds.share_out()
        for op, reads in self._traceable_reads:
            op.reads = reads
        return [op for position, op in enumerate(self.ops) if position not in self._counted_anyway]

    def after_other_work(self, is_opaque: bool = False) -> None:
        # Nothing shows whether two opaque operators are alike, so each is traced, as a slow step is.
        is_slow = self._was_slow(time.perf_counter()) or is_opaque
        price = self._prices.of_other_work(self.ops[-1])
        step = _Counted(OTHER_WORK, allocates=True, price=price, is_slow=is_slow, position=len(self.ops) - 1)
        if self._is_early():
            self._early_steps.append(step)
        else:
            self._catch_up()
            self._choose(step)
            self.has_skipped |= self._is_worth_skipping()
        self._last_step_s = time.perf_counter()

    def _take(self, call: Priced) -> None:
        is_slow = self._was_slow(call.returned_s)
        if self._is_early():
            name, allocates = call.traits.name, call.traits.allocates
            self._early_steps.append(_Counted(name, allocates, call.price, is_slow, len(self.ops)))
            self._list(call)
        else:
            self._catch_up()
            self._count_late_step(call, is_slow)
        self._last_step_s = time.perf_counter()

    def _was_slow(self, returned_s: float) -> bool:
        step_s = returned_s - self._last_step_s
        return step_s >= SLOW_STEP_S and step_s - self._newly_queued_s() >= SLOW_STEP_S

    def _is_early(self) -> bool:
        """Most calls end before they could be skimmed, so the choice among the first steps is put off."""
        return len(self._early_steps) < self._most_in_full

    def _catch_up(self) -> None:
        """Make the choices that were put off, unless that has been done."""
        if not self.steps:
            for step in self._early_steps:
                self._choose(step)

    def _choose(self, step: _Counted) -> None:
        op = self.ops[step.position]
        kind = self._kinds.of(step.name, step.price, op.site, op.backward)
        if self._is_to_be_listed(kind, step.is_slow):
            self._note_listed(kind, op, step.is_slow)
        else:
            self._note_counted_anyway(step.position, step.allocates)
            self._tally(kind, step.price, op.held_bytes)

    def _count_late_step(self, call: Priced, is_slow: bool) -> None:
        kind = self._kinds.of(call.traits.name, call.price, call.site, call.is_backward)
        if self._is_to_be_listed(kind, is_slow):
            self._note_listed(kind, self._list(call), is_slow)
            return
        if self._is_worth_skipping():
            self.has_skipped = True
            self.origins.note_result(kind.examples[0], call.made)
            for tensor in call.made:
                self._unlisted_results.add(traffic.storage_of(tensor))
        else:
            self._list(call)
            self._note_counted_anyway(len(self.ops) - 1, call.traits.allocates)
        self._tally(kind, call.price, self.origins.held_bytes)

    def _is_worth_skipping(self) -> bool:
        return self._repeats >= LEAST_UNLISTED_SHARE * len(self.steps)

    def _is_to_be_listed(self, kind: Kind, is_slow: bool) -> bool:
        position = len(self.steps)
        wanted = FEWEST_EXAMPLES_OF_AN_OUTGROWTH if kind.is_outgrowth else FEWEST_EXAMPLES
        if len(kind.examples) < wanted or position % SAMPLE_EVERY_STEPS == 0:
            self._excerpt_ends = position + EXCERPT_STEPS
        return is_slow or position < self._excerpt_ends

    def _note_listed(self, kind: Kind, op: Op, is_slow: bool) -> None:
        # What leads up to a loop happens once, and the profiler is slow just after it is switched on.
        is_typical = kind.was_seen and not is_slow and self.steps[-1].is_listed
        kind.was_seen = True
        self.steps.append(kind.listed)
        self._note_links(op)
        if is_typical and op.bytes < HEAVY_BYTES and op.flops < HEAVY_FLOPS:
            kind.examples.append(op)

    def _note_counted_anyway(self, index: int, allocates: bool) -> None:
        self._counted_anyway.add(index)
        if allocates:
            self._unlisted_results.update(access.storage for access in self.ops[index].writes)

    def _tally(self, kind: Kind, price: Price, held_bytes: int) -> None:
        self.steps.append(kind.unlisted)
        self._repeats += 1
        kind.repeats[price] += 1
        if held_bytes > kind.most_held_bytes:
            kind.most_held_bytes = held_bytes

    def _newly_queued_s(self) -> float:
        """How long other programs have kept this thread from a core, since we last asked."""
        thread = threading.get_ident()
        before_s = self._queued_s.get(thread)
        self._queued_s[thread] = thread_queue_wait_s()
        return 0 if before_s is None else self._queued_s[thread] - before_s

    def _note_links(self, op: Op) -> None:
        """What an unlisted step made would pass for an older tensor, so such reads are to be forgotten."""
        reads = tuple(access for access in op.reads if access.storage not in self._unlisted_results)
        if len(reads) < len(op.reads):
            self._traceable_reads.append((op, reads))
        self._unlisted_results.difference_update(access.storage for access in op.writes)


def thread_queue_wait_s() -> float:
    """How long this thread has waited for a core. Zero where the kernel does not say.

    It is not beside its twin in core/host.py, which needs psutil. A profiled script's Python may lack that.
    """
    try:
        return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    except OSError:
        return 0
