"""The backward pass works out gradients that no optimiser reads, as in a part meant to be frozen."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, percent
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, calls_in

LEAST = 2 * NEGLIGIBLE


class UnusedGradients(Finding):
    kind: Literal["unused_gradients"] = "unused_gradients"
    matmuls: Tally
    flop_share: Amount
    """Of the backward pass's matmuls."""

    order: ClassVar[int] = 144
    lab: ClassVar[str] = "training"
    needs = ("dataflow", "every_link")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        # A call that takes no step may be accumulating gradients for a later one.
        if not any(map(_is_a_step_on_gradients, ledger.entries)):
            return
        unused = _unused(ledger.entries)
        matmuls = [entry for entry in unused if entry.op.matmul_flops]
        if not matmuls:
            return
        backward_flops = sum(
            entry.calls * entry.op.matmul_flops for entry in ledger.entries if entry.op.backward
        )
        flop_share = sum(entry.calls * entry.op.matmul_flops for entry in matmuls) / backward_flops
        if place := ledger.claim({entry: entry.busy_s for entry in unused}, idle=False, least=LEAST):
            yield cls(**place, matmuls=calls_in(matmuls), flop_share=flop_share)

    @property
    def title(self) -> str:
        return "The backward pass works out gradients that the optimiser never reads"

    @property
    def evidence(self) -> str:
        share = "nearly all" if self.flop_share > 0.99 else percent(self.flop_share)
        return (
            f"The results of {counted(self.matmuls, 'matmul')} in the backward pass, with "
            f"{share} of its FLOPs, led to nothing that the optimiser's step read. "
            "Leaving parameters out of the optimiser does not freeze them: they still require gradients."
        )

    @property
    def fix(self) -> str:
        return (
            "# Freeze what is not being trained,\n"
            "backbone.requires_grad_(False)\n"
            "# or keep it out of the graph.\n"
            "with torch.no_grad():\n"
            "    targets = teacher(x)"
        )


def _is_a_step_on_gradients(entry: Entry) -> bool:
    return entry.site.phase == "optimizer" and any(source and source.op.backward for source in entry.sources)


def _unused(entries: list[Entry]) -> list[Entry]:
    """The backward operators from which no path leads out of the backward pass."""
    used: set[Entry] = set()
    unused = []
    for entry in reversed(entries):
        if not entry.op.backward or not used.isdisjoint(entry.readers):
            used.add(entry)
        elif entry.op.writes:
            unused.append(entry)
    return unused
