"""Traces only the steps that a skimmed count lists. See counting/skimming.py.

The profiler cannot be told to skip so many operators. So we intercept each one, as the counter did, and
switch recording off and on at the right steps. Intercepting makes each operator appear twice:

    [ aten::mul                            ]    <- dropped
      [ PythonDispatchMode               ]      <- dropped
                  [ aten::mul      ]            <- the operator itself
"""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, groupby, pairwise
from operator import attrgetter, itemgetter
from types import FrameType
from typing import Any

import torch
from torch._C._autograd import _enable_record_function, _toggle_collection_dynamic
from torch._ops import OpOverload
from torch.profiler import ProfilerActivity, record_function

from brrrlab.engine.counting.intercepting import Interceptor, Traits
from brrrlab.engine.profiling import trace
from brrrlab.engine.profiling.host_log import COMPILING, HostLog
from brrrlab.engine.profiling.sampling import Sampling, Untraced
from brrrlab.engine.profiling.trace import Event, Trace
from brrrlab.measurement.operators import PRINTING, SLOW_STEP_S, Count, Op, Step

# The names of the spans that mark where recording stops and starts.
OFF = "brrrlab: off"
ON = "brrrlab: on"
INTERCEPTING = "PythonDispatchMode"  # PyTorch's name for the span around our Python.


class Switch(Interceptor):
    """Recording is switched as a step ends, so an excerpt includes all that led up to its first step."""

    def __init__(self, steps: list[Step], on_gpu: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self.has_strayed = False
        """Whether a call ran other operators than `steps`."""
        self._steps = steps
        self._on_gpu = on_gpu
        self._position = 0
        self._is_on = True

    @contextmanager
    def following(self) -> Iterator[None]:
        """Put this around one call, under the profiler."""
        self._position = 0
        try:
            with self:
                yield
        finally:
            if not self._is_on:
                self._switch_on()
            _enable_record_function(True)
        self.has_strayed |= self._position != len(self._steps)

    def run(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], caller: FrameType | None
    ) -> Any:
        # Autograd starts each node with the setting that it found when the backward pass began.
        _enable_record_function(self._is_on)
        out = func._op(*args, **kwargs)
        if traits.is_free or self.has_strayed:
            return out

        steps, position = self._steps, self._position
        if position == len(steps) or steps[position].name != traits.name:
            self.has_strayed = True
            return out
        self._position += 1
        # What follows the last step is always traced.
        following = steps[position + 1] if position + 1 < len(steps) else Step("", False, True)
        if following.is_listed and not self._is_on:
            self._switch_on()
        elif self._is_on and not following.is_listed:
            self._switch_off()
        if following.backward and not steps[position].backward:
            _enable_record_function(False)  # Or every node of that pass would be recorded.
        return out

    def _switch_off(self) -> None:
        with record_function(OFF):
            if self._on_gpu:
                torch.cuda.synchronize()  # So that the excerpt's kernels end within it.
        self._record(False)

    def _switch_on(self) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()  # So that none of the next excerpt's kernels waits for an unseen one.
        self._record(True)
        with record_function(ON):
            pass

    def _record(self, is_on: bool) -> None:
        self._is_on = is_on
        _enable_record_function(is_on)
        if self._on_gpu:
            _toggle_collection_dynamic(is_on, {ProfilerActivity.CUDA})


def read(events: list[Event], count: Count, host: HostLog) -> Trace:
    """The trace of a call that a `Switch` followed. `host` loses its marks in the untraced stretches."""
    events = [event for event in events if event.get("ph") == "X"]
    untraced = _untraced(events, count.steps)
    skipped = [(stretch.start_s, stretch.end_s) for stretch in untraced]
    host.marks = [mark for mark in host.marks if trace.position_at(skipped, mark.start_s) is None]
    skipped = sorted(skipped + host.stretches(COMPILING))
    traced = trace.read(_without_ours(events), count.ops, skipped, hidden=host.stretches(PRINTING))
    for span in traced.host:
        # Recording is switched inside such as `aten::linear`, whose time that is not.
        position = trace.position_at(skipped, span.end_s)
        if position is not None and span.name.startswith("aten::"):
            span.duration_s = skipped[position][0] - span.start_s
    traced.sampling = _sampling(traced, untraced)
    return traced


def _untraced(events: list[Event], steps: list[Step]) -> list[Untraced]:
    zero_us = trace.window_of(events)["ts"]
    starts_s, ends_s = [], []
    for event in events:
        if event["cat"] == "user_annotation" and event["ts"] >= zero_us:
            if event["name"] == OFF:
                starts_s.append((event["ts"] - zero_us) / 1e6)
            elif event["name"] == ON:
                ends_s.append((event["ts"] + event["dur"] - zero_us) / 1e6)
    sizes = [len(list(run)) for is_listed, run in groupby(steps, attrgetter("is_listed")) if not is_listed]
    return [Untraced(*stretch) for stretch in zip(sorted(starts_s), sorted(ends_s), sizes, strict=True)]


def _without_ours(events: list[Event]) -> list[Event]:
    """Without the marks, and without the two spans that intercepting puts around each operator."""
    dropped = set()
    latest: dict[tuple[int, str], Event] = {}  # By thread and name.
    intercepting: dict[int, Event] = {}  # By thread, until the next span there.
    operators = [event for event in events if event["cat"] in trace.OPERATORS]
    for event in sorted(operators, key=lambda event: (event["ts"], -event["dur"])):
        thread, name = event["tid"], event["name"]
        around = intercepting.pop(thread, None)
        twin = latest.get((thread, name))
        if around and twin and twin["ts"] + twin["dur"] > around["ts"] + around["dur"] / 2:
            dropped.add(id(twin))
        if name == INTERCEPTING:
            intercepting[thread] = event
        latest[thread, name] = event
    kept = [event for event in events if event["name"] not in (OFF, ON, INTERCEPTING)]
    return [event for event in kept if id(event) not in dropped]


def _sampling(traced: Trace, untraced: list[Untraced]) -> Sampling:
    # Each moment at which a step ends, with its operator. An untraced stretch is cut off at both of its ends.
    ends: list[tuple[float, Op | None]] = [(span.end_s, span.op) for span in traced.host if span.op]
    for stretch in untraced:
        ends += [(stretch.start_s, None), (stretch.end_s, None)]
    ends.append((traced.duration_s, None))
    ends.sort(key=itemgetter(0))
    _discount_interruptions(ends)

    sampling = Sampling(untraced)
    resumptions_s = {stretch.end_s for stretch in untraced}
    for end_s, op in ends:
        if op:
            sampling.extend(end_s, op.calls)
        else:
            sampling.extend(end_s, 0 if end_s in resumptions_s else 1)
    return sampling


def _discount_interruptions(ends: list[tuple[float, Op | None]]) -> None:
    """Times its weight, one interruption could outweigh the call. So such a step hands that to others."""
    alike: dict[int, list[tuple[float, Op]]] = defaultdict(list)
    for (start_s, _), (end_s, op) in pairwise(ends):
        if op and op.calls > 1:
            alike[op.kind].append((end_s - start_s, op))
    for steps in alike.values():
        usual_s = statistics.median_low(step_s for step_s, _ in steps)
        undisturbed = cycle([op for step_s, op in steps if step_s < usual_s + SLOW_STEP_S])
        for step_s, op in steps:
            if step_s >= usual_s + SLOW_STEP_S:
                next(undisturbed).stand_for(op.calls - 1, like=op)
                op.calls = 1
