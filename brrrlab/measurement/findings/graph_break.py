"""Something that the compiler cannot trace cuts a compiled function into pieces."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import Entry, Ledger, calls_in


class GraphBreak(Finding):
    kind: Literal["graph_break"] = "graph_break"
    reason: str
    breaks: Tally
    kernels: Tally

    order: ClassVar[int] = 30
    lab: ClassVar[str] = "fusion"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        breaks = ledger.program.compiler.breaks
        if not breaks:
            return
        entries = ledger.where(lambda entry: entry.site.compiled and entry.activity != "compiling")
        # Each break adds a trip through Python, and sends to memory what one kernel could have kept.
        fusable = [entry for entry in entries if dataflow.is_fusable(entry) and _stays_apart(entry)]
        saving = dataflow.saving_in_chains(ledger.entries, fusable)
        share = len(breaks) / (len(breaks) + 1)  # One graph would remain.
        stake = {entry: share * entry.idle_s + saving.get(entry, 0) for entry in entries}
        place = ledger.claim(stake, busy=False)
        if not place:
            return
        ledger.claim(saving, least=0)
        first, *others = sorted(breaks, key=lambda note: -note.times)
        if first.line:
            other_lines = sorted({note.line for note in others if note.file == first.file} - {first.line})
            place.update({"file": first.file, "line": first.line, "other_lines": other_lines})
        kernels = calls_in(entry for entry in entries if entry.activity == "operator")
        yield cls(**place, reason=first.reason, breaks=len(breaks), kernels=kernels)

    @property
    def title(self) -> str:
        return "A graph break splits the compiled code"

    @property
    def evidence(self) -> str:
        reason = self.reason.rstrip(".")
        if reason.startswith("generic_jump"):  # Dynamo's own word for it.
            reason = "a branch depends on a tensor's value"
        return (
            f"The compiler reported {counted(self.breaks, 'graph break')}, and the pieces ran as "
            f"{counted(self.kernels, 'operator')} with Python between them. Nothing is fused across a break. "
            f"The reason here: {reason}."
        )

    @property
    def fix(self) -> str:
        return (
            "# Move prints, logs, .item() and NumPy out of the compiled code. Choose without branching.\n"
            "y = torch.where(condition, a, b)\n"
            "# This raises at any break that is left.\n"
            "model = torch.compile(model, fullgraph=True)"
        )


def _stays_apart(entry: Entry) -> bool:
    """Inductor numbers each graph's kernels from 0. It chose to keep the later ones apart, break or no."""
    return entry.op.family != "fused" or entry.op.name.endswith("_0")
