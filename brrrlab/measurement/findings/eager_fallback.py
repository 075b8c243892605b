"""A function under torch.compile runs eagerly, because the compiler gave up on it."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import Ledger, calls_in


class EagerFallback(Finding):
    kind: Literal["eager_fallback"] = "eager_fallback"
    reason: str
    guard: str
    """The guard that kept failing, if it gave up at its limit of recompilations."""
    operators: Tally

    order: ClassVar[int] = 20
    lab: ClassVar[str] = "fusion"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        log = ledger.program.compiler
        if not log.fallbacks:
            return
        entries = ledger.where(lambda entry: entry.site.compiled == "eager")
        fusable = [entry for entry in entries if dataflow.is_fusable(entry)]
        saving = dataflow.saving_in_chains(ledger.entries, fusable)
        place = ledger.claim({entry: entry.idle_s + saving.get(entry, 0) for entry in entries}, busy=False)
        if not place:
            return
        ledger.claim(saving, least=0)
        note = log.fallbacks[0]
        guard = ""
        if not note.line and log.failed_guards:  # At the limit, Dynamo names no line. The guard has one.
            failed = max(log.failed_guards, key=lambda note: note.times)
            guard, note = failed.reason, failed._replace(reason=note.reason)
        if note.line:
            place.update({"file": note.file, "line": note.line, "other_lines": []})
        operators = calls_in(entry for entry in entries if entry.activity == "operator")
        yield cls(**place, reason=note.reason, guard=guard, operators=operators)

    @property
    def title(self) -> str:
        return "torch.compile gave up, and the code falls back to eager"

    @property
    def evidence(self) -> str:
        text = f"{counted(self.operators, 'operator')} under torch.compile ran eagerly, one by one. "
        text += f"The compiler's reason: {self.reason.rstrip('.')}."
        if self.guard:
            text += f" It had recompiled each time that this guard failed: `{self.guard}`."
        return text

    @property
    def fix(self) -> str:
        if self.guard:
            return (
                "# Let sizes vary in one compilation, and keep numbers that change in tensors.\n"
                "model = torch.compile(model, dynamic=True)"
            )
        return (
            "# Choose between tensors instead of branching on one, and leave out prints and .item().\n"
            "y = torch.where(condition, a, b)\n"
            "# This raises at whatever else the compiler cannot trace.\n"
            "model = torch.compile(model, fullgraph=True)"
        )
