"""Plain Python, NumPy or I/O takes time in which the device does nothing."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, seconds
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, calls_in, heaviest
from brrrlab.measurement.operators import PRINTING, SAMPLED_PYTHON

# Twice the usual share, because one interruption by the operating system looks just like slow Python.
LEAST = 2 * NEGLIGIBLE
LEAST_S = 1e-3  # The stack is sampled only this often, and the sampling itself holds Python up.
MANY_OPERATORS = 50  # For each stretch.
GLUE_S = 2e-3


class PythonWork(Finding):
    kind: Literal["python_work"] = "python_work"
    stretches: Tally
    called: str
    is_sampled: bool = True
    collects_garbage: bool = False

    order: ClassVar[int] = 100
    lab: ClassVar[str] = "overhead"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = ledger.where(_is_plain_python)
        # A line that runs thousands of operators is bound to be interrupted between a few of them.
        operators = _calls_by_line(entry for entry in ledger.entries if entry.activity == "operator")
        stretches = _calls_by_line(entries)
        if not ledger.from_a_file:  # There, only long stretches are marked at all.
            entries = [
                e for e in entries if e.site.called or operators[e.line] < MANY_OPERATORS * stretches[e.line]
            ]
        stake = {entry: entry.idle_s for entry in entries}
        if place := ledger.claim(stake, least=max(LEAST, LEAST_S / ledger.wall_s)):
            called = heaviest(stake, place).site.called
            code = ledger.program.code_at(place["file"], place["line"]).partition("#")[0]
            yield cls(
                **place,
                stretches=calls_in(entries),
                called=called,
                is_sampled=not ledger.from_a_file,
                collects_garbage="gc.collect(" in code,
            )

    @property
    def title(self) -> str:
        return "Python works on the CPU while the device idles"

    @property
    def evidence(self) -> str:
        if not self.is_sampled:
            return (
                f"For {seconds(self.time_s)} the trace shows no operator running or being launched. The host "
                "was in plain Python, NumPy or I/O, or in something that the profiler did not record."
            )
        text = (
            f"For {seconds(self.time_s)} no PyTorch operator was running or being launched. Samples of the "
            "stack put the host at this line, in plain Python, NumPy or I/O"
        )
        return f"{text}, inside `{self.called}`." if self.called else f"{text}."

    @property
    def fix(self) -> str:
        if self.collects_garbage:
            return (
                "# A collection walks every Python object. A tensor is freed without one, as soon as\n"
                "# nothing refers to it. Delete the call, or make it rare.\n"
                "if step % 1000 == 0:\n"
                "    gc.collect()"
            )
        return (
            "# Do it once outside the step, or in a DataLoader's workers. Or say it with whole tensors:\n"
            "mask = torch.arange(n, device=device) < lengths[:, None]  # not a loop over elements"
        )


def _calls_by_line(entries: Iterable[Entry]) -> Counter[tuple[str, int]]:
    calls: Counter[tuple[str, int]] = Counter()
    for entry in entries:
        calls[entry.line] += entry.calls
    return calls


def _is_plain_python(entry: Entry) -> bool:
    """PyTorch's own Python, in an optimiser or around a compiled graph, is the cost of launching."""
    if entry.op.name == PRINTING:  # Printing a GPU's tensor waits for it, which is a synchronisation.
        return not entry.waits
    if entry.activity != "python" or entry.op.name != SAMPLED_PYTHON:
        return False
    # So are the brief stretches between the operators of a library's model, or in PyTorch's own helpers.
    site = entry.site
    in_a_model = site.module and site.library_line
    in_pytorch = site.called and not site.library_line
    is_glue = (in_a_model or in_pytorch) and entry.idle_s < GLUE_S
    is_launching = site.phase in ("optimizer", "backward") or site.compiled == "graph"
    return not is_launching and not is_glue
