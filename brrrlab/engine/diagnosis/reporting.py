"""Puts a report together."""

from collections import defaultdict

from brrrlab.core.errors import UserError
from brrrlab.engine import rules
from brrrlab.engine.diagnosis import attribution, gain, places, split, tables, timelines
from brrrlab.engine.evidence import Evidence
from brrrlab.engine.regimes import OperatorCall
from brrrlab.measurement import findings, verdicts
from brrrlab.measurement.ceilings import CEILINGS, datasheet
from brrrlab.measurement.operators import TRACE_ALL
from brrrlab.measurement.report import MAX_SPANS, Report

# A report is stored and sent to a browser, so it shows only so much generated code.
MAX_CODE_LENGTH = 12_000
MAX_CODE_KERNELS = 20


def diagnose(evidence: Evidence, most_bars: int = MAX_SPANS) -> Report:
    """Say what the call waited for, and how much there is to gain. Its timeline has up to `most_bars`."""
    _require_enough(evidence)
    count = evidence.count
    wall_s = evidence.wall_s

    # 1. Give each piece of the device's work a regime.
    calls = classify(evidence)
    # 2. Share out the wall time among the regimes.
    shares, busy_s, idle_s = split.busy_and_idle(evidence, calls)
    # 3. Ask what would be left if the largest share were cured.
    most_gain, condition = gain.most_gain(evidence, calls, shares)
    # 4. Set the whole call against the ceilings.
    compute_floors_s = _compute_floors_s(evidence)
    mfu, mfu_basis = _mfu(evidence)

    report = Report(
        verdict=verdicts.verdict(shares),
        wall_s=wall_s,
        busy_s=busy_s,
        floor_s=sum(op.calls * evidence.floor_s(op) for op in evidence.ops),
        split_s=shares,
        matmul_flops=count.matmul_flops,
        flops=count.flops,
        bytes=count.bytes,
        uncounted=_uncounted(evidence, calls),
        compute_share=sum(compute_floors_s.values()) / wall_s,
        bandwidth_share=evidence.total_memory_floor_s / wall_s,
        mfu=mfu,
        mfu_basis=mfu_basis,
        compute_ceiling=_largest(compute_floors_s) or "fp32",
        most_gain=max(1, most_gain),
        most_gain_if=condition,
        operators=tables.operators(calls, evidence),
        families_s=tables.families(calls, lambda call: call.time_s),
        families_flops=tables.families(calls, lambda call: call.op.flops),
        kernels=tables.kernels(calls),
        launches=sum(call.op.calls * len(call.spans) for call in calls),
        synchronisations=evidence.trace.synchronisations,
        peak_bytes=evidence.peak_bytes,
        gauges=tables.gauges(evidence, busy_s),
        code=_generated_code(evidence),
        graph_breaks=evidence.graph_breaks,
        notes=_notes(evidence, calls),
        input_bytes=count.input_bytes,
        untraced_operators=evidence.trace.sampling.untraced_operators,
        sampled_module=count.turns.module if count.turns else "",
        ceilings_from=evidence.ceilings_from,
        timeline=timelines.timeline(evidence.trace, most_bars),
    )
    if evidence.program is None:
        return report

    # 5. For one's own code: say where the time goes, and why.
    ledger = attribution.ledger(evidence, calls, busy_s, idle_s)
    lines, modules, phases = places.tables(ledger)
    found = {"lines": lines, "modules": modules, "phases": phases, "findings": findings.find_all(ledger)}
    return report.model_copy(update={"attributed": True, **found})


def classify(evidence: Evidence) -> list[OperatorCall]:
    """The device's work, operator by operator, with `regime` set on each of its spans."""
    calls = rules.of(evidence.device).classify(evidence)
    if evidence.trace.sampling.untraced:
        for call in calls:  # A kernel that the counter did not see repeats as often as its neighbours do.
            call.op.calls = evidence.trace.calls_of(call.longest)
    return calls


def _require_enough(evidence: Evidence) -> None:
    device = evidence.device
    for name in ("memory", "matmul_fp32", "launch"):
        if name not in device.ceilings:
            reason = device.missing_ceilings.get(name, "")
            raise UserError(
                f"There is no verdict without a {name} ceiling. {reason} Run `brrrlab calibrate`."
            )
    # An empty trace would otherwise look like an idle device, and be called overhead.
    operators_ran = any(op.bytes for op in evidence.ops)
    if operators_ran and not evidence.from_a_file and not rules.of(device).device_spans(evidence.trace):
        raise UserError(
            "The profiler recorded nothing, although operators ran, so there is no verdict. "
            "Another profiler may be attached, or the driver may not allow profiling."
        )


def _largest(amounts: dict[str, float]) -> str | None:
    return max(amounts, key=lambda name: amounts[name], default=None)


def _compute_floors_s(evidence: Evidence) -> dict[str, float]:
    """The least time for all of the arithmetic, by the ceiling that it is up against."""
    floors_s: dict[str, float] = defaultdict(float)
    for op in evidence.ops:
        floors_s[evidence.compute_ceiling(op)] += op.calls * evidence.compute_floor_s(op)
    return floors_s


def _mfu(evidence: Evidence) -> tuple[float | None, str]:
    """Model FLOPs utilisation, and what it is a share of.

    It is matmul FLOPs per second of wall time, over the dense peak for the type that most of them use.
    """
    flops_by_ceiling: dict[str, float] = defaultdict(float)
    for op in evidence.ops:
        if op.matmul_flops:
            flops_by_ceiling[evidence.compute_ceiling(op)] += op.calls * op.matmul_flops
    ceiling = _largest(flops_by_ceiling)
    if ceiling is None:
        return None, "there are no matmuls"

    flop_rate = sum(flops_by_ceiling.values()) / evidence.wall_s
    label = CEILINGS[ceiling].label
    peaks = datasheet(evidence.device)
    if ceiling in peaks:  # Published figures of MFU use the datasheet, so ours can be compared with them.
        return flop_rate / peaks[ceiling], f"the datasheet peak for {label}"
    return flop_rate / evidence.device.ceilings[ceiling], f"the measured ceiling for {label}"


def _uncounted(evidence: Evidence, calls: list[OperatorCall]) -> list[str]:
    """What the counter had no formula for, and what only the profiler saw."""
    reasons = list(evidence.count.uncounted)
    for call in calls:
        if call.op.uncounted:
            reasons.append(f"{tables.short(call.op.name)}: {call.op.uncounted}")
    without_repeats = list(dict.fromkeys(reasons))
    return without_repeats[: tables.MAX_ROWS]


def _notes(evidence: Evidence, calls: list[OperatorCall]) -> list[str]:
    notes = []
    if evidence.device.disturbed:
        notes.append(
            "The machine was busy while its ceilings were measured, so they may be too low and the verdict "
            "wrong. They are not kept, and will be measured again."
        )
    inferred = sorted({tables.short(call.op.name) for call in calls if call.inferred})
    if inferred:
        notes.append(f"The regime of {', '.join(inferred[:5])} is inferred, because the FLOPs are unknown.")
    if evidence.total_memory_floor_s > evidence.wall_s and "ceilings" not in evidence.lacks:
        notes.append("It ran faster than memory could deliver these bytes, so some came from the cache.")
    if evidence.program and any(op.family == "fused" and op.flops for op in evidence.count.ops):
        notes.append("The lines and modules of compiled kernels are estimated from an eager run.")
    if evidence.trace.is_outline:
        notes.append(
            "In a call this long, the timeline and the flame graph leave out the steps inside brief "
            "operators. Every operator was still counted and timed."
        )
    if evidence.trace.sampling.untraced:
        opt_out = f"To wait for a complete report, add the line {TRACE_ALL} = True at the top of your code."
        notes.append(f"{_what_is_estimated(evidence)} {opt_out}")
    # A collective between processes on the host is meant to leave the GPU idle.
    if not calls and not any(op.family == "transfer" for op in evidence.count.ops):
        notes.append(rules.of(evidence.device).NOTHING_RAN)
    return notes


def _what_is_estimated(evidence: Evidence) -> str:
    if turns := evidence.count.turns:
        samples = len(turns.weights) - turns.weights.count(0)
        return (
            f"Only {samples:,} of the {len(turns.weights):,} calls of {turns.module} were counted and "
            "traced. Each of the others is taken to be like the nearest of those. The wall time covers all "
            "of them. FLOPs, bytes, other times and the figures in findings are estimates."
        )
    operators = sum(op.calls for op in evidence.count.ops)
    traced = operators - evidence.trace.sampling.untraced_operators
    return (
        f"Only {traced:,} of the {operators:,} operators were traced. Each of the others repeats one of "
        "those, at the same line and on nearly the same shapes. The wall time, FLOPs and bytes cover all of "
        "them. Other times, and the figures in findings, are estimates."
    )


def _generated_code(evidence: Evidence) -> dict[str, str]:
    shown = list(evidence.count.code.items())[:MAX_CODE_KERNELS]
    return {name: _abridged(code) for name, code in shown}


def _abridged(code: str) -> str:
    """The first and last lines of a long kernel, where its loads and stores are."""
    if len(code) <= MAX_CODE_LENGTH:
        return code
    half = MAX_CODE_LENGTH // 2
    head = code[:half].rpartition("\n")[0]
    tail = code[-half:].partition("\n")[2]
    left_out = len(code.splitlines()) - len(head.splitlines()) - len(tail.splitlines())
    return f"{head}\n    ... {left_out} lines left out ...\n{tail}"
