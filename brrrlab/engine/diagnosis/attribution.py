"""Writes the ledger: gives each moment of the call to the operator, or the line of Python, that it is due to.

    host   [ add ]   Python, 3 ms      [ mm ][ item              ][ add ]
    GPU        [add]                      [ mm            ]           [add]
    busy        add                         mm                         add
    idle   add      Python            mm                   item   add

The device's work goes to the operator that launched it. A gap goes to whatever the host was doing meanwhile.
"""

from bisect import bisect_left
from dataclasses import dataclass
from operator import attrgetter

from brrrlab.engine import rules
from brrrlab.engine.diagnosis import split, stretches
from brrrlab.engine.diagnosis.tables import short
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.intervals import Intervals
from brrrlab.engine.profiling.host_log import COMPILING
from brrrlab.engine.profiling.sampling import Sampling
from brrrlab.engine.profiling.trace import (
    ALLOCATING,
    DEVICE_WORK,
    DRIVER_CALLS,
    Span,
    Trace,
    position_at,
    position_in,
    shapes_of,
)
from brrrlab.engine.regimes import OperatorCall
from brrrlab.measurement import dataflow
from brrrlab.measurement.ledger import Entry, Launch, Ledger, Program
from brrrlab.measurement.operators import GLOO, NOWHERE, PRINTING, SAMPLED_PYTHON, Op

# However much of the idle time the long pieces seem to explain, the brief ones keep this share of their own.
LEAST_BRIEF_SCALE = 0.2
LEAST_BRIEF_SCALE_IN_EXCERPTS = 0.04  # There, intercepting has slowed each operator too.
MOSTLY_BLOCKED = 0.95
MOST_LAUNCHES_IN_THE_QUEUE = 1000  # Beyond about so many, a launch waits for room.


@dataclass(slots=True)
class _Piece:
    """An entry on the host's timeline. It reaches back to where the piece before it ends."""

    end_s: float
    entry: Entry
    is_long: bool
    """If so, the profiler has added little to it."""


def ledger(evidence: Evidence, calls: list[OperatorCall], busy_s: float, idle_s: float) -> Ledger:
    """`busy_s` and `idle_s` are the unprofiled totals, to which the traced times are scaled."""
    device_rules = rules.of(evidence.device)
    other_pieces = _other_pieces(evidence)
    printing = [piece.entry for piece in other_pieces if piece.entry.op.name == PRINTING]
    pieces, entry_of = _operator_pieces(evidence, calls, printing)
    pieces += other_pieces
    pieces.sort(key=attrgetter("end_s"))
    if not pieces:
        pieces.append(_Piece(0, Entry("python", Op("", "other"), NOWHERE), is_long=False))
    if not evidence.from_a_file:  # There, a site without a line still knows its phase.
        _borrow_missing_sites(pieces)
    _note_driver_calls(evidence, pieces)

    busy_spans = [span for span in entry_of if device_rules.counts_as_busy(span)]
    _book_work(busy_spans, entry_of)
    _note_exposed_copies(busy_spans, entry_of)
    collectives = [span for span in evidence.trace.host if span.name.startswith(GLOO)]
    _book_gaps(sorted(busy_spans + collectives, key=attrgetter("start_s")), entry_of, pieces, evidence.trace)
    if collectives:
        pieces += _waits_for_collectives(collectives, busy_spans, pieces)
        pieces.sort(key=attrgetter("end_s"))

    if evidence.trace.sampling.untraced:
        _weigh(pieces, evidence.trace.sampling)

    entries = [piece.entry for piece in pieces]
    traced_busy_s = sum(entry.calls * entry.busy_s for entry in entries)
    for entry in entries:
        entry.busy_s *= busy_s / (traced_busy_s or 1)
    seen_while_timed = _seen_while_timed(evidence, entries, idle_s)
    least_scale = LEAST_BRIEF_SCALE_IN_EXCERPTS if evidence.trace.sampling.untraced else LEAST_BRIEF_SCALE
    _scale_idle_time(pieces, idle_s - sum(entry.idle_s for entry in seen_while_timed), least_scale)
    dataflow.link(entries)
    lacks = evidence.lacks
    if not dataflow.has_every_link(entries, evidence.count.ops):
        lacks |= {"every_link"}
    return Ledger(
        entries=seen_while_timed + entries,
        wall_s=evidence.wall_s,
        on_gpu=evidence.device.kind == "cuda",
        ceilings=evidence.device.ceilings,
        processors=evidence.device.processors,
        program=evidence.program or Program(),
        switches=_switches(evidence),
        from_a_file=evidence.from_a_file,
        lacks=lacks,
        skew=evidence.skew,
        launching_s=_launching_s(evidence, entries),
    )


def _launching_s(evidence: Evidence, entries: list[Entry]) -> float | None:
    """None if some of the host's time may have been a wait, which shorter kernels would shorten too."""
    if evidence.device.kind != "cuda" or "launch_blocking" in evidence.count.switches:
        return None
    if sum(entry.calls * len(entry.launches) for entry in entries) > MOST_LAUNCHES_IN_THE_QUEUE:
        return None
    for entry in entries:
        # Freeing memory waits for the GPU, and so may a copy from or to the host.
        if entry.waits or entry.allocations or (entry.op.family == "transfer" and entry.wait_s):
            return None
    return evidence.host_s


def _weigh(pieces: list[_Piece], sampling: Sampling) -> None:
    """In a skimmed call, an entry stands for several. Python repeats as often as the operator after it."""
    for piece in pieces:
        if piece.entry.activity == "operator":
            piece.entry.calls = piece.entry.op.calls
        else:
            piece.entry.calls = max(1, sampling.weight_at(piece.end_s))


def _book_work(busy_spans: list[Span], entry_of: dict[Span, Entry]) -> None:
    """A collective is charged only for the time in which nothing else ran."""
    collectives: list[Span] = []
    others: list[Span] = []
    for span in busy_spans:
        entry_of[span].busy_s += span.duration_s
        (collectives if split.is_collective(span) else others).append(span)
    if collectives:
        computing = _union_of(others)
        for span in collectives:
            hidden_s = float(computing.between(span.start_s, span.end_s))
            entry_of[span].busy_s = max(0, entry_of[span].busy_s - hidden_s)


def _note_exposed_copies(busy_spans: list[Span], entry_of: dict[Span, Entry]) -> None:
    copies = [span for span in busy_spans if span.category == "gpu_memcpy" and span.regime == "communication"]
    if not copies:
        return
    computing = _union_of([span for span in busy_spans if span.category == "kernel"])
    for span in copies:
        entry_of[span].exposed_s += span.duration_s - float(computing.between(span.start_s, span.end_s))


def _waits_for_collectives(
    collectives: list[Span], busy_spans: list[Span], pieces: list[_Piece]
) -> list[_Piece]:
    """Between CPUs, a collective runs on a thread of its own. It gets the time in which no operator ran."""
    computing = _union_of(busy_spans)
    ends_s = [piece.end_s for piece in pieces]
    waits = []
    booked_until_s = 0.0
    for span in collectives:
        start_s = min(max(span.start_s, booked_until_s), span.end_s)
        booked_until_s = max(booked_until_s, span.end_s)
        asked_at = pieces[max(0, bisect_left(ends_s, span.start_s) - 1)].entry.site
        entry = Entry("call", Op(span.name, "transfer"), asked_at, regime="communication")
        entry.idle_s = max(0, span.end_s - start_s - float(computing.between(start_s, span.end_s)))
        waits.append(_Piece(span.end_s, entry, is_long=True))
    return waits


def _union_of(spans: list[Span]) -> Intervals:
    return Intervals.union([span.start_s for span in spans], [span.end_s for span in spans])


def _switches(evidence: Evidence) -> list[str]:
    """The driver reads CUDA_LAUNCH_BLOCKING only as it starts, so the trace must show that it took effect."""
    kernels = [span for span in evidence.trace.device if span.category == "kernel"]
    # A launch that returns at once is briefer than any but the tiniest kernel.
    blocked = [span for span in kernels if span.parent and span.parent.duration_s > span.duration_s]
    took_effect = len(blocked) > MOSTLY_BLOCKED * len(kernels)
    return [name for name in evidence.count.switches if name != "launch_blocking" or took_effect]


def _operator_pieces(
    evidence: Evidence, calls: list[OperatorCall], printing: list[Entry]
) -> tuple[list[_Piece], dict[Span, Entry]]:
    """A piece for each operator, and the entry for each span of the device's work.

    Printing a tensor runs dozens of operators, which all go to that print's entry in `printing`.
    """
    prints = evidence.host.stretches(PRINTING)
    on_host = {span: _entry(span.op, span) for span in evidence.trace.host if span.op}
    entry_of = {}
    for call in calls:
        first = call.spans[0]
        host_span = first.owner or first.parent or first
        if prints and (position := position_in(prints, host_span)) is not None:
            entry = printing[position]
        elif host_span in on_host:
            entry = on_host[host_span]
        else:  # A kernel that the counter did not see.
            entry = on_host[host_span] = _entry(call.op, host_span)
        entry.floor_s = evidence.floor_s(call.op)
        entry.regime = call.longest.regime or "unexplained"
        for span in call.spans:
            entry_of[span] = entry
        if first is not host_span:
            entry.launches += tuple([Launch(short(k.name), k.duration_s, k.blocks) for k in call.spans])
    pieces = []
    for span, entry in on_host.items():
        pieces.append(_Piece(span.end_s, entry, is_long=span.duration_s >= stretches.LONG_S))
    return pieces, entry_of


def _entry(op: Op, span: Span) -> Entry:
    entry = Entry("operator", op, op.site)
    outermost = None
    while span.parent:
        span = span.parent
        if span.name.startswith("aten::"):
            entry.within = (span.name, *entry.within)
            outermost = span
    if outermost and op.matmul_flops:
        entry.outer_shapes = shapes_of(outermost)
        entry.outer_types = tuple(outermost.details.get("Input type", ()))
    return entry


def _other_pieces(evidence: Evidence) -> list[_Piece]:
    pieces = []
    for mark in evidence.host.marks:
        entry = Entry("compiling" if mark.name == COMPILING else "call", Op(mark.name, "other"), mark.site)
        pieces.append(_Piece(mark.end_s, entry, is_long=True))
    if evidence.from_a_file:
        for end_s, op, site in evidence.host.python:
            pieces.append(_Piece(end_s, Entry("python", op, site), is_long=True))
        return pieces
    for end_s, site in stretches.python_stretches(evidence.trace, evidence.host):
        op = Op(SAMPLED_PYTHON if site.line else "", "other")
        pieces.append(_Piece(end_s, Entry("python", op, site), is_long=bool(site.line)))
    return pieces


def _borrow_missing_sites(pieces: list[_Piece]) -> None:
    """Python that no sample caught was leading up to the next operator. The rest goes with the last."""
    following = NOWHERE
    for piece in reversed(pieces):
        if piece.entry.site.line:
            following = piece.entry.site
        elif piece.entry.activity == "python":
            piece.entry.site = following
    last = next((piece.entry.site for piece in pieces if piece.entry.site.line), NOWHERE)
    for piece in pieces:
        if piece.entry.site.line:
            last = piece.entry.site
        else:
            piece.entry.site = last


def _note_driver_calls(evidence: Evidence, pieces: list[_Piece]) -> None:
    ends_s = [piece.end_s for piece in pieces]
    for span in evidence.trace.host:
        # The wait after the call has returned is our own.
        if span.category not in DRIVER_CALLS or span.start_s >= evidence.host.returned_s:
            continue
        index = bisect_left(ends_s, span.start_s + span.duration_s / 2)
        entry = pieces[min(index, len(pieces) - 1)].entry
        if span.name.endswith("Synchronize"):
            entry.waits += 1
            entry.wait_s += span.duration_s
        elif span.name.startswith(("cudaMemcpy", "hipMemcpy")):  # A pageable copy does its waiting in here.
            entry.wait_s += span.duration_s
        elif span.name.startswith(ALLOCATING):
            entry.allocations += 1
            entry.allocating_s += span.duration_s


def _book_gaps(
    busy_spans: list[Span], entry_of: dict[Span, Entry], pieces: list[_Piece], trace: Trace
) -> None:
    ends_s = [piece.end_s for piece in pieces]
    traced_s = trace.sampling.traced_s

    def book(start_s: float, stop_s: float) -> None:
        index = bisect_left(ends_s, start_s)
        while index < len(pieces) - 1 and ends_s[index] < stop_s:
            pieces[index].entry.idle_s += traced_s(start_s, ends_s[index])
            start_s = ends_s[index]
            index += 1
        pieces[min(index, len(pieces) - 1)].entry.idle_s += traced_s(start_s, stop_s)

    busy_until_s = trace.earlier_s
    for span in busy_spans:
        if span.start_s > busy_until_s:
            launch = span.parent if span.category in DEVICE_WORK else None
            if position_at(trace.stalls, (busy_until_s + span.start_s) / 2) is not None:
                pass  # Nobody here is to blame for a stall, so it stays unexplained.
            elif launch and launch.end_s <= busy_until_s:
                # It was already in the queue, so this is the GPU's own pause between two kernels.
                entry_of[span].idle_s += span.start_s - busy_until_s
            else:
                book(busy_until_s, span.start_s)
        busy_until_s = max(busy_until_s, span.end_s)
    if trace.duration_s > busy_until_s:
        book(busy_until_s, trace.duration_s)


def _seen_while_timed(evidence: Evidence, entries: list[Entry], idle_s: float) -> list[Entry]:
    """An entry for waiting that the timed calls did, and the traced call did not, or not typically."""
    if evidence.loader_wait_s:
        for entry in entries:
            if entry.site.phase == "data" and (
                evidence.from_a_file or entry.site.line == evidence.loader_site.line
            ):
                entry.idle_s = 0
        wait_s = min(evidence.loader_wait_s, idle_s)
        return [Entry("python", Op(SAMPLED_PYTHON, "other"), evidence.loader_site, idle_s=wait_s)]
    beyond_the_trace_s = idle_s - sum(entry.calls * entry.idle_s for entry in entries)
    if evidence.compiled_while_timed and beyond_the_trace_s > 0:
        return [Entry("compiling", Op(COMPILING, "other"), entries[0].site, idle_s=beyond_the_trace_s)]
    return []


def _scale_idle_time(pieces: list[_Piece], idle_s: float, least_brief_scale: float) -> None:
    """The profiler adds some microseconds to each operator. So it is the brief pieces that must shrink."""
    long_s = sum(piece.entry.calls * piece.entry.idle_s for piece in pieces if piece.is_long)
    brief_s = sum(piece.entry.calls * piece.entry.idle_s for piece in pieces if not piece.is_long)
    if not long_s + brief_s:
        return
    brief_scale = 1.0
    if brief_s:
        brief_scale = min(1, max(least_brief_scale, (idle_s - long_s) / brief_s))
    scale = idle_s / (long_s + brief_scale * brief_s)
    for piece in pieces:
        piece.entry.idle_s *= scale if piece.is_long else scale * brief_scale
