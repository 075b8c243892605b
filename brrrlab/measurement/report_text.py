"""A report in words: its verdict, figures and findings."""

import textwrap

from brrrlab.core.quantities import show
from brrrlab.measurement import physics
from brrrlab.measurement.advice import advise
from brrrlab.measurement.report import Report
from brrrlab.measurement.results import Device
from brrrlab.measurement.trace_summary import TraceSummary

WIDTH = 100
MOST_UNCOUNTED_IN_A_TRACE = 3


def describe(report: Report, device: Device) -> str:
    advice = advise(report, device.kind == "cuda")
    shares = [f"{regime} {time_s / report.wall_s:.0%}" for regime, time_s in report.split_s.items() if time_s]
    lines = [f"{report.verdict}: {advice.headline.lower()}, on {device.label}", advice.meaning]
    if report.trace:
        lines += [_whole_trace(report.trace), report.trace.covers]
    lines.append(f"Wall time {show(report.wall_s, 's')}: {', '.join(shares)}.")
    phases = [
        f"{phase} {time_s / report.wall_s:.0%}"
        for phase, time_s in report.phases.items()
        if time_s > 0.005 * report.wall_s
    ]
    if len(phases) > 1:
        lines.append(f"By phase: {', '.join(phases)}.")
    lines += _figures(report)
    if not report.findings:
        lines += [f"  would help: {cure}" for cure in advice.cures]
    lines += [f"  would be wasted: {cure}" for cure in advice.wasted]
    uncounted = report.uncounted[:MOST_UNCOUNTED_IN_A_TRACE] if report.trace else report.uncounted
    lines += [f"  not counted: {reason}" for reason in uncounted]
    if more := len(report.uncounted) - len(uncounted):
        lines.append(f"  not counted: {more} more, which the JSON lists")
    lines += [f"  graph break: {reason}" for reason in report.graph_breaks]
    lines += [*report.notes, *_findings(report)]
    if report.trace:
        lines += ["", "What this trace cannot tell:"]
        for limit in report.trace.limits:
            lines += textwrap.wrap(limit, WIDTH, initial_indent=" - ", subsequent_indent="   ")
    return "\n".join(lines)


def _whole_trace(trace: TraceSummary) -> str:
    busy, span = show(trace.busy_s, "s"), show(trace.span_s, "s")
    text = f"In all of {trace.file}, the device was busy for {busy} of {span}."
    if trace.collective_s:
        overlapped = show(trace.collective_overlapped_s, "s")
        text += (
            f" Collectives ran for {show(trace.collective_s, 's')}, {overlapped} of it beside computation."
        )
    if trace.earlier_s:
        text += f" That leaves out {show(trace.earlier_s, 's')} of work launched before the trace began."
    return text


def _figures(report: Report) -> list[str]:
    figures, doubts = physics.possible_figures(report), physics.doubts(report)

    if doubts.get("floor_s") == physics.NO_SHAPES:
        return [f"Cannot tell its FLOPs, bytes or floor: {physics.NO_SHAPES}."]
    if doubts.get("floor_s") == physics.NO_CEILINGS:
        work = f"{show(report.flops, 'FLOP')} and {show(report.bytes, 'B')} (modelled)."
        return [f"{work} Cannot tell its floor: {physics.NO_CEILINGS}."]
    limit = "peak, by the datasheet" if report.ceilings_from == "datasheet" else "ceiling"

    def share(name: str, ceiling: str) -> str:
        value = figures[name]
        if value is None:
            return f"cannot tell its share of {ceiling}: {doubts[name]}"
        return f"{show(value, '%')} of {ceiling}"

    lines = [
        f"{show(report.flops, 'FLOP')}, {share('compute_share', f'the compute {limit}')}; "
        f"{show(report.bytes, 'B')} (modelled), {share('bandwidth_share', f'the memory {limit}')}."
    ]
    if report.mfu is not None:
        lines.append(f"MFU {share('mfu', report.mfu_basis)}.")
    if figures["most_gain"] is None:
        lines.append(f"Cannot tell how much there is to gain: {doubts['most_gain']}.")
    else:
        lines.append(f"At most {show(figures['most_gain'], 'x', digits=2)} faster, if {report.most_gain_if}.")
    return lines


def _findings(report: Report) -> list[str]:
    lines = []
    for number, finding in enumerate(report.findings, start=1):
        places = [f"{finding.file}:{finding.line}"] if finding.line else []
        places += [f"in {finding.module}"] if finding.module else []
        place = ", ".join(places) or "No line is known"
        lines += ["", f"{number}. {finding.title}"]
        lines.append(f"   {place}: about {show(finding.time_s, 's')} at stake (estimated)")
        lines += textwrap.wrap(finding.explanation, WIDTH, initial_indent="   ", subsequent_indent="   ")
        lines += [textwrap.indent(finding.fix, " " * 7), f"   Lab: {finding.lab}"]
    return lines
