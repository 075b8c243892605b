"""Reads a profiler's events into spans: what the host did, nested, and what it made the GPU do.

    host   [ aten::linear                          ]
               [ aten::addmm                   ]        <- the operator that the counter saw: `op`
                       [ cudaLaunchKernel ]             <- a driver call
    GPU                                  [ gemm kernel         ]

Each span's `parent` is the one above it here. So a kernel leads to its operator, and to that one's FLOPs.
"""

import math
import sys
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from brrrlab.engine.profiling.sampling import Sampling
from brrrlab.measurement.operators import GRAPH_REPLAY, Op, Shapes

if TYPE_CHECKING:  # This module also runs in a profiled script's own Python, which may lack pydantic.
    from brrrlab.measurement.report import Regime

# One event in Chrome's trace format: its `name`, category `cat`, thread `tid`, start `ts` and length `dur` in
# microseconds, and further `args`. Its phase `ph` is "X" if it has a length.
Event = dict[str, Any]
Stretches = Sequence[tuple[float, float]]  # Starts and ends, in order and apart.

WINDOW = "brrrlab: call"  # The name of the span that we put around the call.
# The categories of events.
OPERATORS = {"cpu_op", "user_annotation"}
DRIVER_CALLS = {"cuda_runtime", "cuda_driver"}
DEVICE_WORK = {"kernel", "gpu_memcpy", "gpu_memset"}
# How the names of driver calls begin that ask for memory, or return it.
ALLOCATING = tuple(
    """cudaMalloc cudaFree cudaHostAlloc cuMemCreate cuMemMap cuMemUnmap cuMemRelease hipMalloc hipFree
    hipHostMalloc""".split()
)


@dataclass(eq=False, slots=True)
class Span:
    """A stretch of time that a thread of the host, or a stream of the GPU, spent on one thing."""

    name: str
    category: str
    thread: int
    start_s: float
    duration_s: float
    details: dict[str, Any]
    parent: "Span | None" = None
    """On the host, the span around this one. On the GPU, the driver call that launched it."""
    op: Op | None = None
    """On the host, the counted operator that this span is."""
    regime: "Regime | None" = None

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    @property
    def blocks(self) -> int | None:
        """How many blocks of threads a kernel was launched with."""
        grid = self.details.get("grid")
        return None if grid is None else int(math.prod(grid))

    @property
    def lineage(self) -> list["Span"]:
        """This span, then those around it, outwards."""
        spans = [self]
        while spans[-1].parent:
            spans.append(spans[-1].parent)
        return spans

    @property
    def owner(self) -> "Span | None":
        """The nearest span in the lineage that is a counted operator."""
        span: Span | None = self
        while span and not span.op:
            span = span.parent
        return span


@dataclass
class Trace:
    """One call. Its spans are in order of starting, with times from the start of the call."""

    duration_s: float
    host: list[Span]
    device: list[Span]
    earlier_s: float = 0
    """In a step cut from a longer trace: until this time, the GPU was at work on what came before."""
    stalls: Stretches = ()
    """Long stretches in which the GPU ran nothing, though it had work queued. The trace does not show why."""
    own_waits: int = 1
    """We wait for the GPU at the end of a call that we trace."""
    is_outline: bool = False
    """Whether the steps inside brief operators are left out. See outline.py."""
    sampling: Sampling = field(default_factory=Sampling)
    """For a skimmed call: where nothing was traced, and how much the rest stands for."""

    @property
    def synchronisations(self) -> int:
        """How often the host waited for the GPU, not counting our own wait at the end."""
        waits = [span for span in self.host if span.name.endswith("Synchronize")]
        return max(0, sum(self.calls_of(span) for span in waits) - self.own_waits)

    def calls_of(self, span: Span) -> int:
        """How many spans this one stands for. That is 1, unless the call was skimmed."""
        if not self.sampling.untraced:
            return 1
        owner = span.owner
        if owner and owner.op:
            return owner.op.calls
        on_host = span.parent if span.category in DEVICE_WORK and span.parent else span
        return self.sampling.weight_at(on_host.start_s)


def read(events: list[Event], ops: list[Op], skipped: Stretches = (), hidden: Stretches = ()) -> Trace:
    """The trace of the call inside WINDOW. `ops` are the counter's, from another run of the same call.

    What starts in one of the `skipped` stretches is left out: the compiler runs operators of its own. The
    operators in a `hidden` one stay, but the counter has not seen them.
    """
    with_length = [event for event in events if event.get("ph") == "X"]
    window = window_of(with_length)
    duration_s = window["dur"] / 1e6

    host = []
    launches = {}
    on_device = []
    for span in _spans(with_length, window):
        if span.category in DEVICE_WORK:
            on_device.append(span)
        elif not 0 <= span.start_s < duration_s or (skipped and position_in(skipped, span) is not None):
            continue
        elif span.category in OPERATORS:
            host.append(span)
        elif span.category in DRIVER_CALLS:
            host.append(span)
            launches[span.details.get("correlation")] = span
    nest(host)

    # A kernel and its launch share a correlation number. We find the call's kernels by that and not by their
    # times, because the GPU's clock is not quite the host's.
    device = []
    for span in on_device:
        span.parent = launches.get(span.details.get("correlation"))
        if span.parent:
            device.append(span)

    _match([span for span in host if position_in(hidden, span) is None] if hidden else host, device, ops)
    return Trace(duration_s, host, device)


def position_in(stretches: Stretches, span: Span) -> int | None:
    """Which of the stretches the span starts in."""
    return position_at(stretches, span.start_s)


def position_at(stretches: Stretches, time_s: float) -> int | None:
    """Which of the stretches holds this moment."""
    position = bisect_right(stretches, (time_s, math.inf)) - 1
    return position if position >= 0 and time_s < stretches[position][1] else None


def window_of(events: list[Event]) -> Event:
    for event in events:
        # The profiler repeats the annotation on the GPU's timeline, in another category.
        if event["name"] == WINDOW and event["cat"] == "user_annotation":
            return event
    raise LookupError(f"the trace has no span called {WINDOW!r}")


def _spans(events: list[Event], window: Event) -> list[Span]:
    spans = []
    # Of two that start together, the longer comes first, since it holds the other.
    longest_first = sorted(events, key=itemgetter("dur"), reverse=True)
    zero_us = window["ts"]
    for event in sorted(longest_first, key=itemgetter("ts")):
        if event is not window:
            # Very many spans share a few names, which are quicker to look up if each is one object.
            name, category = sys.intern(event["name"]), sys.intern(event["cat"])
            start_s, duration_s = (event["ts"] - zero_us) / 1e6, event["dur"] / 1e6
            spans.append(Span(name, category, event["tid"], start_s, duration_s, event.get("args") or {}))
    return spans


def nest(host: list[Span]) -> None:
    """Set each span's parent, by keeping for each thread a stack of the spans that are still open."""
    operators = {span.details.get("External id"): span for span in host if span.category in OPERATORS}
    stacks: dict[int, list[Span]] = defaultdict(list)
    for span in host:
        if span.category in DRIVER_CALLS:
            # A driver call may carry another id for the same thread than its operator does.
            caller = operators.get(span.details.get("External id", -1))
            if caller:
                span.thread = caller.thread
        stack = stacks[span.thread]
        # Times are rounded, so neighbours can seem to overlap at their edges. The middle is safe.
        middle_s = span.start_s + span.duration_s / 2
        while stack and stack[-1].end_s <= middle_s:
            stack.pop()
        if stack:
            span.parent = stack[-1]
        stack.append(span)


def _match(host: list[Span], device: list[Span], ops: list[Op]) -> None:
    """Set `op` on the spans that are counted operators. The two runs share only names, order and shapes."""
    counted: dict[str, list[Op]] = defaultdict(list)
    for op in ops:
        counted[common_name(op.name)].append(op)

    traced: dict[str, list[Span]] = defaultdict(list)
    taken: set[Span | None] = set()  # The counted operators, and all inside them.
    wrappers = autocast_wrappers(host)
    for span in host:
        name = common_name(span.name)
        # The profiler also sees the operators that an operator calls. The counter sees only the outermost.
        if span.parent in taken:
            taken.add(span)
        elif name in counted and span not in wrappers:
            traced[name].append(span)
            taken.add(span)
    for kernel in device:
        # A handwritten kernel has no operator around it, so its launch stands for one.
        name = kernel.name.partition("(")[0]
        if name in counted and kernel.parent and kernel.parent not in taken:
            traced[name].append(kernel.parent)

    for name, spans in traced.items():
        _pair(spans, counted[name])


def autocast_wrappers(host: list[Span]) -> set[Span]:
    """Autocast casts an operator's arguments and then calls it again. The counter sees each of those apart.

    [ aten::addmm                               ]   <- the wrapper
      [ aten::to ] [ aten::to ] [ aten::addmm ]
    """
    casting = set()
    wrappers = set()
    for span in host:
        if span.name == "aten::to":
            casting.add(span.parent)
        elif span.parent and span.parent.name == span.name and span.parent in casting:
            wrappers.add(span.parent)
    return wrappers


@cache
def common_name(name: str) -> str:
    """While it is being counted, autograd avoids working in place: it calls `add` where it would `add_`."""
    if "GraphLaunch" in name:
        return GRAPH_REPLAY
    if not name.startswith("aten::"):
        return name
    return name.replace("_index_put_impl", "index_put").removesuffix("_")


def _pair(spans: list[Span], ops: list[Op]) -> None:
    """Pair the traced calls of one operator with its counted calls."""
    _pair_in_order(spans, ops)
    if len(spans) == len(ops):
        return
    # The runs differed, so that was only a guess. Equal shapes make a better one.
    ops_by_shapes: dict[Shapes, list[Op]] = defaultdict(list)
    for op in ops:
        ops_by_shapes[op.shapes].append(op)
    spans_by_shapes: dict[Shapes, list[Span]] = defaultdict(list)
    for span in spans:
        spans_by_shapes[shapes_of(span)].append(span)
    for shapes, alike in spans_by_shapes.items():
        if shapes in ops_by_shapes:
            _pair_in_order(alike, ops_by_shapes[shapes])


def _pair_in_order(spans: list[Span], ops: list[Op]) -> None:
    for index, span in enumerate(spans):
        span.op = ops[index * len(ops) // len(spans)]


def shapes_of(span: Span) -> Shapes:
    shapes = []
    for shape in span.details.get("Input Dims", []):
        if shape and isinstance(shape[0], int):  # Not a scalar, and not a list of tensors.
            shapes.append(tuple(shape))
    return tuple(shapes)
