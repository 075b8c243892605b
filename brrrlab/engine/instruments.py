"""Points every instrument at one call, each in a pass of its own, so that none disturbs another.

The order is: time it, read the gauges, count it, and trace it last. The profiler slows Python down, and goes
on doing so after it has stopped.
"""

from collections.abc import Collection

import torch

from brrrlab.engine import backends, counting, failures
from brrrlab.engine.counting import Count
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.profiling import excerpts, outline, switches, trace
from brrrlab.engine.profiling.host import HostWatcher
from brrrlab.engine.profiling.host_log import COMPILING
from brrrlab.engine.profiling.profiler import MOST_OPERATORS_IN_DETAIL
from brrrlab.engine.seeding import seed_generators
from brrrlab.engine.sites import Locator
from brrrlab.engine.timing import Call
from brrrlab.measurement.ledger import Program
from brrrlab.measurement.operators import PRINTING
from brrrlab.measurement.results import Device

MAX_GRAPH_BREAKS = 20


def read_gauges(call: Call, device: Device, counters: bool) -> dict[str, float]:
    """How hard the device works while `call` repeats. `counters` allows a GPU's activity counters.

    Like timing, this comes before any tracing: a slowed Python would leave the GPU idler than it is.
    """
    return backends.of(device).read_gauges(call, counters)


def capture(
    call: Call, device: Device, wall_s: float, detailed: bool = True
) -> tuple[list[trace.Event], int]:
    """The profiler's events, and the most memory that the call held beyond what it started with."""
    return backends.of(device).profile(call, wall_s, detailed)


def gather(
    call: Call, device: Device, wall_s: float, count: Count, locator: Locator | None = None
) -> Evidence:
    """Trace a call that has been timed and counted, and put the three together for the diagnosis.

    With the `locator` that it was counted with, Python is watched too, so that time can go to lines.
    """
    if locator is None:
        events, peak_bytes = capture(call, device, wall_s)
        return Evidence(device, wall_s, count, trace.read(events, count.ops), peak_bytes=peak_bytes)

    if count.steps or count.turns:
        if evidence := _gather_excerpts(call, device, wall_s, count, locator):
            return evidence
        count = counting.count(call, locator)  # Its operators vary, so no excerpt can stand for the rest.

    watcher = HostWatcher(locator)

    def watched_call() -> object:
        with watcher.take():
            return call()

    is_outline = device.kind == "cpu" and outline.is_enough_for(count.ops)
    with watcher.watching():
        if is_outline:
            events, peak_bytes = outline.capture(watched_call, count.ops), 0
        else:
            detailed = len(count.ops) <= MOST_OPERATORS_IN_DETAIL
            events, peak_bytes = capture(watched_call, device, wall_s, detailed)
    peak_bytes = peak_bytes or max((op.held_bytes for op in count.ops), default=0)
    host, events = watcher.log_for(events)
    traced = trace.read(events, count.ops, skipped=host.stretches(COMPILING), hidden=host.stretches(PRINTING))
    traced.is_outline = is_outline
    program = Program(locator.sources(), dict(locator.modules))
    return Evidence(device, wall_s, count, traced, peak_bytes=peak_bytes, program=program, host=host)


def _gather_excerpts(
    call: Call, device: Device, wall_s: float, count: Count, locator: Locator
) -> Evidence | None:
    """Trace what an abridged count lists. None if the call now runs other operators than were counted."""
    watcher = HostWatcher(locator)
    on_gpu = device.kind == "cuda"
    switch: switches.TurnSwitch | switches.Switch
    if count.turns:
        switch = switches.TurnSwitch(count.turns, locator, on_gpu)
    else:
        switch = switches.Switch(count.steps, on_gpu)

    def watched_call() -> object:
        seed_generators()
        with watcher.take(), switch.following():
            return call()

    with watcher.watching():
        events, peak_bytes = capture(watched_call, device, wall_s, detailed=False)
    if switch.has_strayed:
        return None
    host, events = watcher.log_for(events)
    traced = excerpts.read(events, count, host)
    return Evidence(
        device,
        wall_s,
        count,
        traced,
        peak_bytes=peak_bytes or max(op.held_bytes for op in count.ops),
        program=Program(locator.sources(), dict(locator.modules)),
        host=host,
        lacks=frozenset({"every_link"}),
    )


def take_graph_breaks(own_files: Collection[str]) -> list[str]:
    """Why Dynamo has had to split a function since the last call of this, each with the reader's line."""
    graph_breaks = torch._dynamo.utils.graph_break_reasons
    descriptions = []
    for graph_break in graph_breaks:
        first_line = str(graph_break.reason).strip().partition("\n")[0]
        description = first_line[: failures.MAX_REASON_LENGTH]
        own_frames = [frame for frame in graph_break.user_stack if frame.filename in own_files]
        if own_frames:
            description = f"Line {own_frames[-1].lineno}: {description}"
        if description not in descriptions:
            descriptions.append(description)
    graph_breaks.clear()
    return descriptions[:MAX_GRAPH_BREAKS]
