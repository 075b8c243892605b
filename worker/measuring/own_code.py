"""Measures somebody's own code. Unlike a lab's, its time is attributed to its lines, and a call may be long.

Of a long call we make one to warm up, two or three to time (reading the gauges meanwhile), one to count and
one to trace. Counting and tracing an operator costs far more than running a tiny one, so a call of very many
of those is skimmed, or has its loop sampled. See budget.py for when.
"""

import gc
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial

from brrrlab.engine import backends, compiler_log, counting, diagnosis, instruments, loaders
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.sites import Locator
from brrrlab.engine.timing import Call, Timer, no_garbage_collection
from brrrlab.measurement.ledger import CompilerNote
from brrrlab.measurement.report import MAX_OWN_SPANS, MAX_SPANS
from brrrlab.measurement.results import Device, Point, Timing
from labs.protocol import Event, Judged, Measured, Reported
from worker.ipc.timed import Timed
from worker.measuring.budget import Budget
from worker.measuring.sweep import SweepCase, SweepRunner


@dataclass
class _WhileTimed:
    """What the timed calls showed, besides their times."""

    readings: dict[str, float] | None = None
    waiting: loaders.Waiting | None = None
    compiled: bool = False
    host_s: float | None = None


class OwnCodeRunner(SweepRunner):
    """With `alone`, the one case is the code as written: not a point of a sweep, and not an attempt."""

    def __init__(self, device: Device, locator: Locator, counters: bool, alone: bool) -> None:
        super().__init__(device, locator.files, counters)
        self.locator = locator
        self.alone = alone
        self.budget = Budget(device.kind)
        self._while_timed: dict[int, _WhileTimed] = {}
        self._breaks: list[CompilerNote] = []
        self._last_count: tuple[SweepCase, counting.Count] | None = None

    def evidence(self, case: SweepCase, timed: Timed) -> Evidence:
        """Count and trace a case that has been timed."""
        call = self.build(case)
        seen = self._while_timed[timed.case]
        with no_garbage_collection():
            count = self._count(case, timed.wall_s)
            evidence = instruments.gather(call, self.device, timed.wall_s, count, self.locator)
        self._note_graph_breaks(case)
        assert evidence.program
        evidence.program.compiler = compiler_log.read(self.locator.files, self._breaks)
        evidence.graph_breaks = list(self.graph_breaks[case.variant])
        evidence.readings, evidence.host_s = seen.readings, seen.host_s
        evidence.compiled_while_timed = seen.compiled
        if seen.waiting:
            evidence.loader_wait_s, evidence.loader_site = seen.waiting.wait_s, seen.waiting.site
        return evidence

    def _measure(self, timer: Timer, number: int, case: SweepCase) -> Iterator[Event]:
        seen = self._while_timed[number] = _WhileTimed()
        # A sweep needs a compilation for each size, so only code by itself keeps PyTorch's usual limit.
        with compiler_log.usual_recompile_limit() if self.alone else nullcontext():
            call = self.build(case)
            compilations = compiler_log.compilations()
            timing = self._time(timer, call, case, seen)
            seen.compiled = compiler_log.compilations() > compilations + 1
        count = self._count(case, timing.wall_s)
        point = Point(
            **dict(timing),
            variant=case.variant,
            params=case.params,
            flops=count.flops,
            bytes=count.bytes,
            counted=True,
            drift=case.drift(),
        )
        yield Measured(point=point)
        self.timed.append(Timed(case=number, wall_s=point.wall_s))

    def _time(self, timer: Timer, call: Call, case: SweepCase, seen: _WhileTimed) -> Timing:
        def read_gauges_between_laps(take_a_lap: Call) -> None:
            if case.gauges:
                seen.readings = backends.of(self.device).read_gauges_at_once(take_a_lap, self.counters)

        with loaders.watch(self.locator) as waiting:
            timing = timer.measure_if_very_long(call, read_gauges_between_laps)
            is_brief = timing is None
            timing = timing or timer.measure(call)
        if case.gauges and is_brief:
            seen.readings = instruments.read_gauges(call, self.device, self.counters)
        if not waiting.batches:
            seen.host_s = timing.host_s
            return timing
        lap = partial(backends.of(self.device).lap, call)
        wall_s, seen.waiting = loaders.sustained(lap, waiting.ahead, self.locator)
        return timing.model_copy(update={"wall_s": wall_s})

    def _count(self, case: SweepCase, wall_s: float) -> counting.Count:
        call = self.build(case)
        if self._last_count is None or self._last_count[0] is not case:
            with no_garbage_collection():
                self._last_count = (case, self._count_within_budget(call, wall_s))
        return self._last_count[1]

    def _count_within_budget(self, call: Call, wall_s: float) -> counting.Count:
        budget = self.budget
        if budget.is_lifted:
            return counting.count(call, self.locator)
        may_sample = budget.is_tight(wall_s) and not compiler_log.compilations()
        count = counting.count_or_skim(call, self.locator, budget.most_in_full(wall_s), may_sample)
        # Only now do we know how many operators there are. A long call may have few, and large ones.
        if count.turns and sum(op.calls for op in count.ops) <= budget.most_in_full(wall_s):
            return counting.count(call, self.locator)
        return count

    def _diagnose(self, index: int, case: SweepCase, timed: Timed) -> Iterator[Event]:
        with no_garbage_collection():  # It would walk every span again and again, and find no garbage.
            report = diagnosis.diagnose(
                self.evidence(case, timed), MAX_OWN_SPANS if self.alone else MAX_SPANS
            )
            if self.alone:  # The runner ends with this report, so nothing is gained by tidying up.
                gc.freeze()
        yield Reported(index=index, report=report)
        yield Judged.of(index, report)

    def _note_graph_breaks(self, case: SweepCase) -> None:
        known = {(note.reason, note.line) for note in self._breaks}
        for note in compiler_log.breaks(self.locator.files):
            if (note.reason, note.line) not in known:
                self._breaks.append(note)
        super()._note_graph_breaks(case)
