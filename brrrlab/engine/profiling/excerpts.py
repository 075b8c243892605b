"""Reads the trace of a call of which only excerpts were recorded. See switches.py.

A skimmed call's operators were intercepted, which makes each of them appear twice:

    [ aten::mul                            ]    <- dropped
      [ PythonDispatchMode               ]      <- dropped
                  [ aten::mul      ]            <- the operator itself
"""

import statistics
from collections import defaultdict
from itertools import cycle, groupby, pairwise
from operator import attrgetter, itemgetter

from brrrlab.engine.profiling import trace
from brrrlab.engine.profiling.host_log import COMPILING, HostLog
from brrrlab.engine.profiling.sampling import Sampling, Untraced
from brrrlab.engine.profiling.switches import OFF, ON
from brrrlab.engine.profiling.trace import Event, Trace
from brrrlab.measurement.operators import PRINTING, SLOW_STEP_S, Count, Op

INTERCEPTING = "PythonDispatchMode"  # PyTorch's name for the span around our Python.

# A moment at which a period ends. With it goes the operator that ends there, or else the period's weight.
_End = tuple[float, Op | int]


def read(events: list[Event], count: Count, host: HostLog) -> Trace:
    """The trace of a call that a switch followed. `host` loses its marks in the untraced stretches."""
    events = [event for event in events if event.get("ph") == "X"]
    untraced = _untraced(events, count)
    skipped = [(stretch.start_s, stretch.end_s) for stretch in untraced]
    host.marks = [mark for mark in host.marks if trace.position_at(skipped, mark.start_s) is None]
    skipped = sorted(skipped + host.stretches(COMPILING))
    traced = trace.read(_without_ours(events), count.ops, skipped, hidden=host.stretches(PRINTING))
    for span in traced.host:
        # Recording is switched inside such as `aten::linear`, whose time that is not.
        position = trace.position_at(skipped, span.end_s)
        if position is not None and span.name.startswith("aten::"):
            span.duration_s = skipped[position][0] - span.start_s
    traced.sampling = _sampling(traced, untraced, _last_weights(count, untraced))
    return traced


def _marks(events: list[Event], name: str) -> list[tuple[float, float]]:
    """The start and the end of each of our spans of that name, in order."""
    zero_us = trace.window_of(events)["ts"]
    marks = []
    for event in events:
        if event["name"] == name and event["cat"] == "user_annotation" and event["ts"] >= zero_us:
            marks.append(((event["ts"] - zero_us) / 1e6, (event["ts"] + event["dur"] - zero_us) / 1e6))
    return sorted(marks)


def _untraced(events: list[Event], count: Count) -> list[Untraced]:
    if count.turns:
        turns = zip(count.turns.weights, count.turns.operators, strict=True)
        rows = groupby(turns, key=lambda turn: turn[0] > 0)
        sizes = [sum(operators for _, operators in row) for is_sample, row in rows if not is_sample]
    else:
        runs = groupby(count.steps, attrgetter("is_listed"))
        sizes = [len(list(run)) for is_listed, run in runs if not is_listed]
    stretches = zip(_marks(events, OFF), _marks(events, ON), sizes, strict=True)
    return [Untraced(start_s, end_s, operators) for (start_s, _), (_, end_s), operators in stretches]


def _last_weights(count: Count, untraced: list[Untraced]) -> list[int]:
    """The weight of the time just before each untraced stretch, after the last operator.

    In a sampled loop that is the end of a turn, which repeats with it. Otherwise it is only our own Python.
    """
    if not count.turns:
        return [1] * len(untraced)
    return [weight for weight, following in pairwise(count.turns.weights) if weight and not following]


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


def _sampling(traced: Trace, untraced: list[Untraced], last_weights: list[int]) -> Sampling:
    ends: list[_End] = [(span.end_s, span.op) for span in traced.host if span.op]
    for stretch, weight in zip(untraced, last_weights, strict=True):
        ends += [(stretch.start_s, weight), (stretch.end_s, 0)]
    ends.append((traced.duration_s, 1))
    ends.sort(key=itemgetter(0))
    _discount_interruptions(ends)

    sampling = Sampling(untraced)
    for end_s, ending in ends:
        sampling.extend(end_s, ending.calls if isinstance(ending, Op) else ending)
    return sampling


def _discount_interruptions(ends: list[_End]) -> None:
    """Times its weight, one interruption could outweigh the call. So such a step hands that to others."""
    alike: dict[int, list[tuple[float, Op]]] = defaultdict(list)
    for (start_s, _), (end_s, op) in pairwise(ends):
        if isinstance(op, Op) and op.calls > 1:
            alike[op.kind].append((end_s - start_s, op))
    for steps in alike.values():
        usual_s = statistics.median_low(step_s for step_s, _ in steps)
        undisturbed = cycle([op for step_s, op in steps if step_s < usual_s + SLOW_STEP_S])
        for step_s, op in steps:
            if step_s >= usual_s + SLOW_STEP_S:
                next(undisturbed).stand_for(op.calls - 1, like=op)
                op.calls = 1
