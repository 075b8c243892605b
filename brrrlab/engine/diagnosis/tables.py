"""Condenses thousands of spans into the tables of a report."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from brrrlab.engine import rules
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.profiling.trace import Span
from brrrlab.engine.regimes import OperatorCall
from brrrlab.measurement.findings.base import operands
from brrrlab.measurement.ledger import ranked
from brrrlab.measurement.operators import Op
from brrrlab.measurement.report import Gauge, Kernel, Operator, Regime

MAX_ROWS = 60
MAX_NAME_LENGTH = 110


def operators(works: list[OperatorCall], evidence: Evidence | None = None) -> list[Operator]:
    """A row for each operator, direction and regime, the slowest first."""
    groups: dict[tuple[str, bool, Regime], list[OperatorCall]] = defaultdict(list)
    for call in works:
        groups[call.op.name, call.op.backward, call.longest.regime or "unexplained"].append(call)

    rows = []
    for (name, backward, regime), calls in groups.items():
        by_shapes = ranked(((call.op.dtypes, call.op.shapes), call.op.calls * call.time_s) for call in calls)
        main = next(call.op for call in calls if (call.op.dtypes, call.op.shapes) == by_shapes[0][0])
        row = Operator(
            name=short(name),
            family=calls[0].op.family,
            backward=backward,
            regime=regime,
            calls=sum(call.op.calls for call in calls),
            time_s=sum(call.op.calls * call.time_s for call in calls),
            flops=sum(call.op.calls * call.op.flops for call in calls),
            bytes=sum(call.op.calls * call.op.bytes for call in calls),
            uncounted=any(call.op.uncounted for call in calls),
            operands=operands(main),
            shapes=len(by_shapes),
            ceiling=evidence.compute_ceiling(main) if evidence else "",
        )
        rows.append(row)
    rows.sort(key=lambda row: -row.time_s)
    return rows[:MAX_ROWS]


def families(works: list[OperatorCall], amount: Callable[[OperatorCall], float]) -> dict[str, float]:
    """The total `amount` for each family of operators, the largest first."""
    totals: dict[str, float] = defaultdict(float)
    for call in works:
        totals[call.op.family] += call.op.calls * amount(call)
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def kernels(works: list[OperatorCall]) -> list[Kernel]:
    """A row for each kernel, number of blocks and regime, the slowest first."""
    groups: dict[tuple[str, int | None, Regime], list[Span]] = defaultdict(list)
    launched_by: dict[Span, Op] = {}
    for call in works:
        for span in call.spans:
            if span.op is None:  # Otherwise the span is an operator that did its own work, and no kernel.
                groups[short(span.name), span.blocks, span.regime or "unexplained"].append(span)
                launched_by[span] = call.op

    rows = []
    for (name, blocks, regime), spans in groups.items():
        op = launched_by[spans[0]]
        row = Kernel(
            name=name,
            calls=sum(launched_by[span].calls for span in spans),
            time_s=sum(launched_by[span].calls * span.duration_s for span in spans),
            regime=regime,
            blocks=blocks,
            registers=spans[0].details.get("registers per thread") or op.registers,
            spills=op.spills,
        )
        rows.append(row)
    rows.sort(key=lambda row: -row.time_s)
    return rows[:MAX_ROWS]


def gauges(evidence: Evidence, busy_s: float) -> list[Gauge]:
    """Each kind of device has gauges of its own."""
    return rules.of(evidence.device).gauges(evidence, busy_s)


@cache
def short(name: str) -> str:
    """A span's name, fit for a table."""
    # A C++ kernel: "void at::native::reduce_kernel<...>" becomes "reduce_kernel<...>".
    if name.startswith("void ") or "<" in name:
        name = re.sub(r"\(anonymous namespace\)::|\b\w+::|^void ", "", name)
    # A compiled graph: "## Call CompiledFxGraph HASH ##" loses its hash and its marks.
    name = re.sub(r" \w{40,} ##$", "", name).removeprefix("## ")
    return name[:MAX_NAME_LENGTH]
