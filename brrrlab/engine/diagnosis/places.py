"""Adds the ledger up by line, by module and by phase."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import get_args

from brrrlab.measurement.ledger import Ledger, grouped
from brrrlab.measurement.operators import Phase, Site
from brrrlab.measurement.report import Line, Module

MAX_LINES = 300
MAX_MODULES = 600
MAX_CODE_LENGTH = 200


@dataclass
class _Total:
    time_s: float = 0
    idle_s: float = 0
    backward_s: float = 0
    flops: float = 0
    bytes: float = 0
    peak_bytes: float = 0

    def add(self, other: "_Total") -> None:
        self.time_s += other.time_s
        self.idle_s += other.idle_s
        self.backward_s += other.backward_s
        self.flops += other.flops
        self.bytes += other.bytes
        self.peak_bytes = max(self.peak_bytes, other.peak_bytes)


def tables(ledger: Ledger) -> tuple[list[Line], list[Module], dict[Phase, float]]:
    """Lines come slowest first. Modules come in the model's own order, each before those inside it."""
    by_line: dict[tuple[str, int], _Total] = defaultdict(_Total)
    by_module: dict[str, _Total] = defaultdict(_Total)
    phases: dict[Phase, float] = dict.fromkeys(get_args(Phase), 0.0)
    for site, total in _by_site(ledger).items():
        if site.line:
            by_line[site.file, site.line].add(total)
        for name in ledger.program.lineage(site.module):
            by_module[name].add(total)
        phases[site.phase] += total.time_s
    phases["other"] += max(0, ledger.wall_s - sum(phases.values()))  # What the trace does not explain.

    lines = []
    for (file, line), total in sorted(by_line.items(), key=lambda item: -item[1].time_s)[:MAX_LINES]:
        code = ledger.program.code_at(file, line)[:MAX_CODE_LENGTH]
        lines.append(Line(file=file, line=line, code=code, **asdict(total)))

    # A module takes at least as long as any inside it, and comes before them. So no parent is cut first.
    ran = [name for name in ledger.program.modules if name in by_module]
    kept = set(sorted(ran, key=lambda name: -by_module[name].time_s)[:MAX_MODULES])
    modules = []
    for name in ran:
        if name in kept:
            kind, parent = ledger.program.modules[name]
            modules.append(Module(name=name, kind=kind, parent=parent, **asdict(by_module[name])))
    return lines, modules, phases


def _by_site(ledger: Ledger) -> dict[Site, _Total]:
    totals = {}
    for site, entries in grouped(ledger.entries, lambda entry: entry.site).items():
        time_s = sum(entry.calls * entry.time_s for entry in entries)
        totals[site] = _Total(
            time_s=time_s,
            idle_s=sum(entry.calls * entry.idle_s for entry in entries),
            backward_s=time_s if site.phase == "backward" else 0,
            flops=sum(entry.calls * entry.op.flops for entry in entries),
            bytes=sum(entry.calls * entry.op.bytes for entry in entries),
            peak_bytes=max(entry.op.held_bytes for entry in entries),
        )
    return totals
