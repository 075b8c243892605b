"""Shares out the wall time among the regimes."""

from collections import defaultdict
from operator import itemgetter

from brrrlab.engine import rules
from brrrlab.engine.diagnosis import stretches
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.profiling.trace import Span, Trace
from brrrlab.engine.regimes import OperatorCall
from brrrlab.measurement.operators import COLLECTIVE_KERNELS, GLOO
from brrrlab.measurement.report import Regime

# How the names of the operators begin that exchange data between processes.
COLLECTIVES = ("c10d::", "_c10d_functional::", "ring::", GLOO)
SURELY_PYTHON_S = 2e-3  # The profiler makes no gap this long.

Shares = dict[Regime, float]  # Seconds for each regime.


def split(evidence: Evidence, works: list[OperatorCall]) -> tuple[Shares, float]:
    """The wall time by regime, largest first, and the time for which the device was busy."""
    shares, busy_s, _ = busy_and_idle(evidence, works)
    return shares, busy_s


def busy_and_idle(evidence: Evidence, works: list[OperatorCall]) -> tuple[Shares, float, float]:
    """The same, and the time for which it idled with the host to blame.

    Kernels take as long under the profiler as without it, but Python does not. So the device's work is
    taken from the trace, and the rest of the unprofiled wall time is shared like the trace's gaps.
    """
    device_rules = rules.of(evidence.device)
    busy_spans = []
    for call in works:
        busy_spans += [span for span in call.spans if device_rules.counts_as_busy(span)]
    staging_spans = _staging(busy_spans, evidence)
    busy, gaps = _walk_the_timeline(busy_spans, staging_spans, evidence.trace)

    wall_s = evidence.wall_s
    busy_s = min(sum(busy.values()), wall_s)
    if evidence.program and evidence.device.kind == "cpu" and busy:
        # A CPU's operators vary from call to call. If the traced one ran slow, its plain Python was still
        # there.
        gaps_s = [end_s - start_s for start_s, end_s, _ in stretches.long_gaps(evidence.trace, evidence.host)]
        python_s = sum(gap_s for gap_s in gaps_s if gap_s > SURELY_PYTHON_S)
        busy_s = min(busy_s, wall_s * sum(busy.values()) / (sum(busy.values()) + python_s))
    if gaps and not busy:
        idle_s = wall_s  # With nothing for the device to do, all of the time can only be the host's.
    else:
        # The profiler only widens gaps. Time beyond those that it shows has some cause that we did not see.
        idle_s = min(sum(gaps.values()), wall_s - busy_s)

    shares: Shares = defaultdict(float)
    _add_scaled(shares, busy, busy_s)
    _add_scaled(shares, gaps, idle_s)
    rest_s = max(0, wall_s - busy_s - idle_s)
    # The timed calls may have waited for something that the traced call did not.
    seen_while_timed_s = rest_s if evidence.compiled_while_timed else min(rest_s, evidence.loader_wait_s)
    if seen_while_timed_s:
        shares["overhead"] += seen_while_timed_s
    shares["unexplained"] += rest_s - seen_while_timed_s
    largest_first = sorted(shares.items(), key=lambda item: -item[1])
    if "unexplained" in gaps:
        idle_s *= 1 - gaps["unexplained"] / sum(gaps.values())
    return dict(largest_first), busy_s, idle_s + seen_while_timed_s


def is_collective(span: Span) -> bool:
    is_a_kernel = span.category == "kernel" and span.regime == "communication"
    return is_a_kernel and bool(COLLECTIVE_KERNELS.search(span.name))


def _add_scaled(shares: Shares, traced: Shares, total_s: float) -> None:
    """Add `total_s` to `shares`, in the proportions of `traced`."""
    traced_s = sum(traced.values())
    for regime, time_s in traced.items():
        shares[regime] += total_s * time_s / traced_s


def _staging(busy_spans: list[Span], evidence: Evidence) -> list[Span]:
    """The host's part of each transfer: a collective, or pageable memory's trip through a pinned buffer."""
    staging = [span for span in evidence.trace.host if span.name.startswith(COLLECTIVES)]
    for span in busy_spans:
        if span.regime == "communication" and span.parent:
            staging.append(span.parent)
    return staging


# A moment at which a span starts (+1) or ends (-1). Then the span's regime, which is None for staging,
# whether it is a collective, and how many spans it stands for. A plain tuple, because there are very many.
_Edge = tuple[float, int, Regime | None, bool, int]


def _walk_the_timeline(busy_spans: list[Span], staging: list[Span], trace: Trace) -> tuple[Shares, Shares]:
    """The traced time in which the device worked, and that in which it did not, each by regime.

    Nothing changes between one edge and the next, so each such stretch is booked as a whole.
    """
    # So that gaps end at these moments too.
    edges: list[_Edge] = [(trace.duration_s, 0, None, False, 1), (trace.earlier_s, 0, None, False, 1)]
    for span in busy_spans:
        kind = (span.regime, is_collective(span), trace.calls_of(span))
        edges += [(span.start_s, +1, *kind), (span.end_s, -1, *kind)]
    for span in staging:
        edges += [(span.start_s, +1, None, False, 1), (span.end_s, -1, None, False, 1)]
    edges.sort(key=itemgetter(0))

    busy: Shares = defaultdict(float)
    gaps: Shares = defaultdict(float)
    open_spans: dict[Regime | None, int] = defaultdict(int)
    open_calls: dict[Regime | None, int] = defaultdict(int)
    open_collectives = open_collective_calls = 0
    now_s = min(0.0, edges[0][0])  # By the GPU's clock, a kernel may start just before the call.
    for time_s, change, edge_regime, is_of_a_collective, calls in edges:
        stretch_s = time_s - now_s
        if stretch_s > 0:
            running = [regime for regime, spans in open_spans.items() if regime and spans > 0]
            if running:
                for regime in running:  # Regimes that overlap share the time, so that none counts twice.
                    busy[regime] += stretch_s / len(running) * (open_calls[regime] / open_spans[regime])
            elif open_collectives:  # One that runs beside other work is hidden, and costs nothing.
                busy["communication"] += stretch_s * (open_collective_calls / open_collectives)
            elif trace.earlier_s and now_s < trace.earlier_s:
                pass  # The GPU is still at work on the step before.
            elif open_spans[None] > 0:
                gaps["communication"] += trace.sampling.whole_s(now_s, time_s)
            else:
                gaps["overhead"] += trace.sampling.whole_s(now_s, time_s)
        if is_of_a_collective:
            open_collectives += change
            open_collective_calls += change * calls
        else:
            open_spans[edge_regime] += change
            open_calls[edge_regime] += change * calls
        now_s = time_s
    if stalled_s := min(gaps.get("overhead", 0), sum(end_s - start_s for start_s, end_s in trace.stalls)):
        gaps["overhead"] -= stalled_s
        gaps["unexplained"] += stalled_s
    return busy, gaps
