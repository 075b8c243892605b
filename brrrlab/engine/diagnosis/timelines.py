"""Lays a trace out as a timeline: a lane for each thread and stream, and a bar for each span.

A long call has too many spans to store or draw. Then the call is cut into equal slots. A span longer than a
slot keeps its bar, and the briefer ones that share a slot and a row are merged into one.
"""

from collections import defaultdict
from operator import attrgetter

from brrrlab.engine.diagnosis.tables import short
from brrrlab.engine.profiling.trace import Span, Trace
from brrrlab.measurement.report import MAX_DEPTH, MAX_SPANS, Bar, Flame, Timeline

MAX_FLAMES = 500
NOT_TRACED = "not traced: "  # The page knows such a bar by this start of its name.


def timeline(trace: Trace, most_bars: int = MAX_SPANS) -> Timeline:
    # The host's lanes come first. A thread and a stream may have the same number, so they are kept apart.
    lane_labels: list[str] = []
    host_lanes: dict[int, int] = {}
    rows: dict[Span, tuple[int, int]] = {}  # Each span's lane and depth.
    for span in trace.host:
        if span.thread not in host_lanes:
            host_lanes[span.thread] = len(lane_labels)
            lane_labels.append(f"CPU thread {len(host_lanes)}")
        depth = rows[span.parent][1] + 1 if span.parent in rows else 0
        rows[span] = host_lanes[span.thread], min(depth, MAX_DEPTH)
    device_lanes: dict[int, int] = {}
    # A launch and its kernels share a number, so that the page can draw a line between them.
    links: dict[Span | None, int] = {}
    for number, span in enumerate(trace.device, start=1):
        if span.thread not in device_lanes:
            device_lanes[span.thread] = len(lane_labels)
            lane_labels.append(f"GPU stream {span.thread}")
        rows[span] = device_lanes[span.thread], 0
        links[span] = links.setdefault(span.parent, number)

    name_indices: dict[str, int] = {}  # Thousands of bars share a few names, so each is stored once.
    untraced = _untraced_bars(trace, list(device_lanes.values()), name_indices, most_bars // 2)
    bars = []
    groups = _groups(trace, rows, most_bars - bool(trace.earlier_s) - len(untraced))
    for group in sorted(groups, key=lambda group: group[0].start_s):
        longest = max(group, key=attrgetter("duration_s"))
        lane, depth = rows[longest]
        bar = Bar(
            name=name_indices.setdefault(short(longest.name), len(name_indices)),
            lane=lane,
            depth=depth,
            start_us=round(group[0].start_s * 1e6, 2),
            # Not from the first's start to the last's end: an idle GPU must not be drawn as a busy one.
            duration_us=round(sum(span.duration_s for span in group) * 1e6, 2),
            link=links.get(longest, 0) if len(group) == 1 else 0,
            regime=longest.regime,
            merged=len(group),
        )
        bars.append(bar)
    if untraced:
        bars = sorted(bars + untraced, key=attrgetter("start_us"))
    if trace.earlier_s and device_lanes:  # An empty lane would say that the GPU was idle.
        name = name_indices.setdefault("work that was launched earlier", len(name_indices))
        earlier = Bar(
            name, min(device_lanes.values()), 0, 0, round(trace.earlier_s * 1e6, 2), 0, "unexplained"
        )
        bars.insert(0, earlier)
    flames = _flames(trace, name_indices) if untraced or len(groups) < len(rows) else []
    return Timeline(names=list(name_indices), lanes=lane_labels, spans=bars, left_out=0, flames=flames)


def _untraced_bars(
    trace: Trace, device_lanes: list[int], name_indices: dict[str, int], most_bars: int
) -> list[Bar]:
    """A bar for each stretch of a skimmed call that was not traced. Without one, a lane would look idle."""
    lanes = [0, *device_lanes[:1]]
    longest_first = sorted(trace.sampling.untraced, key=lambda stretch: stretch.start_s - stretch.end_s)
    bars = []
    for start_s, end_s, operators in longest_first[: most_bars // len(lanes)]:
        name = name_indices.setdefault(f"{NOT_TRACED}{operators:,} repeated operators", len(name_indices))
        for lane in lanes:
            start_us, duration_us = round(start_s * 1e6, 2), round((end_s - start_s) * 1e6, 2)
            bars.append(Bar(name, lane, 0, start_us, duration_us))
    return bars


def _groups(trace: Trace, rows: dict[Span, tuple[int, int]], most_bars: int) -> list[list[Span]]:
    """The spans of each bar."""
    if len(rows) <= most_bars:
        return [[span] for span in rows]
    lanes = len({lane for lane, _ in rows.values()})
    slot_s = max(trace.duration_s, 1e-6) * lanes / most_bars
    kernels = set(trace.device)
    while True:
        groups = []
        merged: dict[tuple[tuple[int, int], int], list[Span]] = defaultdict(list)
        for span, row in rows.items():
            if span.duration_s >= slot_s:
                groups.append([span])
            # What lies inside a merged span goes with it.
            elif span in kernels or span.parent is None or span.parent.duration_s >= slot_s:
                merged[row, int(span.start_s / slot_s)].append(span)
        groups += merged.values()
        if len(groups) <= most_bars or slot_s > trace.duration_s:
            return groups[:most_bars]
        slot_s *= max(1.2, len(groups) / most_bars)


def _flames(trace: Trace, name_indices: dict[str, int]) -> list[Flame]:
    """The host's time by stack of names, for the stacks that took most of it."""
    boxes: dict[tuple[int, str], int] = {}  # By the parent's box and the name.
    totals_s: list[float] = []
    box_of: dict[Span | None, int] = {}
    for span in trace.host:
        box = box_of[span] = boxes.setdefault((box_of.get(span.parent, -1), span.name), len(boxes))
        if box == len(totals_s):
            totals_s.append(0)
        totals_s[box] += trace.sampling.whole_s(span.start_s, span.end_s)

    least_s = sorted(totals_s, reverse=True)[:MAX_FLAMES][-1] if totals_s else 0
    flames: list[Flame] = []
    kept = {-1: -1}
    for (parent, name), box in boxes.items():
        if totals_s[box] >= least_s and parent in kept and len(flames) < MAX_FLAMES:
            kept[box] = len(flames)
            name_index = name_indices.setdefault(short(name), len(name_indices))
            flames.append(Flame(name_index, kept[parent], round(totals_s[box] * 1e6, 2)))
    return flames
