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
Row = tuple[int, int]  # A lane, and a depth in it.


class _Lanes:
    """The host's lanes come first. A thread and a stream may have the same number, so they are kept apart."""

    def __init__(self, trace: Trace) -> None:
        threads = dict.fromkeys([span.thread for span in trace.host])
        streams = dict.fromkeys([span.thread for span in trace.device])
        self.host = {thread: lane for lane, thread in enumerate(threads)}
        self.device = {stream: lane for lane, stream in enumerate(streams, start=len(threads))}
        self.labels = [f"CPU thread {lane + 1}" for lane in self.host.values()]
        self.labels += [f"GPU stream {stream}" for stream in streams]

    def row_on_host(self, span: Span) -> Row:
        depth = 0
        outer = span.parent
        while outer and depth < MAX_DEPTH:
            depth, outer = depth + 1, outer.parent
        return self.host[span.thread], depth


def timeline(trace: Trace, most_bars: int = MAX_SPANS) -> Timeline:
    lanes = _Lanes(trace)
    # A launch and its kernels share a number, so that the page can draw a line between them.
    links: dict[Span | None, int] = {}
    for number, span in enumerate(trace.device, start=1):
        links[span] = links.setdefault(span.parent, number)

    name_indices: dict[str, int] = {}  # Thousands of bars share a few names, so each is stored once.
    untraced = _untraced_bars(trace, list(lanes.device.values()), name_indices, most_bars // 2)
    groups = _groups(trace, lanes, most_bars - bool(trace.earlier_s) - len(untraced))
    bars = []
    for (lane, depth), group in sorted(groups, key=lambda group: group[1][0].start_s):
        longest = max(group, key=attrgetter("duration_s"))
        name = name_indices.setdefault(short(longest.name), len(name_indices))
        start_us = round(group[0].start_s * 1e6, 2)
        # Not from the first's start to the last's end: an idle GPU must not be drawn as a busy one.
        duration_us = round(sum([span.duration_s for span in group]) * 1e6, 2)
        link = links.get(longest, 0) if len(group) == 1 else 0
        bars.append(Bar(name, lane, depth, start_us, duration_us, link, longest.regime, merged=len(group)))
    if untraced:
        bars = sorted(bars + untraced, key=attrgetter("start_us"))
    if trace.earlier_s and lanes.device:  # An empty lane would say that the GPU was idle.
        name = name_indices.setdefault("work that was launched earlier", len(name_indices))
        earlier = Bar(
            name, min(lanes.device.values()), 0, 0, round(trace.earlier_s * 1e6, 2), 0, "unexplained"
        )
        bars.insert(0, earlier)
    has_every_span = not untraced and len(groups) == len(trace.host) + len(trace.device)
    flames = [] if has_every_span else _flames(trace, name_indices)
    return Timeline(names=list(name_indices), lanes=lanes.labels, spans=bars, left_out=0, flames=flames)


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


def _groups(trace: Trace, lanes: _Lanes, most_bars: int) -> list[tuple[Row, list[Span]]]:
    """The row and the spans of each bar."""
    if len(trace.host) + len(trace.device) <= most_bars:
        return _groups_in_slots(trace, lanes, slot_s=0)
    slot_s = max(trace.duration_s, 1e-6) * len(lanes.labels) / most_bars
    while True:
        groups = _groups_in_slots(trace, lanes, slot_s)
        if len(groups) <= most_bars or slot_s > trace.duration_s:
            return groups[:most_bars]
        slot_s *= max(1.2, len(groups) / most_bars)


def _groups_in_slots(trace: Trace, lanes: _Lanes, slot_s: float) -> list[tuple[Row, list[Span]]]:
    alone = []
    merged: dict[tuple[Row, int], list[Span]] = defaultdict(list)

    def place(span: Span, row: Row) -> None:
        if not slot_s or span.duration_s >= slot_s:
            alone.append((row, [span]))
        else:
            merged[row, int(span.start_s / slot_s)].append(span)

    for span in trace.host:
        # What lies inside a merged span goes with it.
        if span.parent is None or span.parent.duration_s >= slot_s or span.duration_s >= slot_s:
            place(span, lanes.row_on_host(span))
    for span in trace.device:
        place(span, (lanes.device[span.thread], 0))
    return alone + [(row, spans) for (row, _), spans in merged.items()]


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
