"""A loop takes slices of one tensor, and each slice's gradient is as large as the whole tensor."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, grouped

FEWEST_SLICES = 4


class SliceGradients(Finding):
    kind: Literal["slice_gradients"] = "slice_gradients"
    slices: Tally
    shape: list[int]
    bytes: Amount

    order: ClassVar[int] = 135
    lab: ClassVar[str] = "training"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        candidates = ledger.where(_fills_a_whole_for_a_slice)
        for slices in grouped(candidates, lambda entry: (entry.line, entry.op.out_shape)).values():
            if len(slices) < FEWEST_SLICES:
                continue
            # Autograd then adds all of those wholes up.
            sums = [reader for entry in slices for reader in entry.readers if reader.op.plain_name == "add"]
            stake = {entry: (1 - 1 / calls_in(slices)) * entry.busy_s for entry in slices + sums}
            if place := ledger.claim(stake, idle=False):
                place["file"], place["line"] = slices[0].line
                moved = sum(entry.calls * entry.op.bytes for entry in stake)
                yield cls(**place, slices=calls_in(slices), shape=list(slices[0].op.out_shape), bytes=moved)

    @property
    def title(self) -> str:
        return "Indexing in a loop gives each slice a gradient the size of the whole tensor"

    @property
    def evidence(self) -> str:
        return (
            f"For each of {counted(self.slices, 'slice')}, the backward pass filled a tensor of {self.shape} "
            f"with zeros around the slice's gradient, and added it to the rest. That moved "
            f"{show(self.bytes, 'B')} (modelled)."
        )

    @property
    def fix(self) -> str:
        return (
            "# unbind and split have one backward step for all of their pieces.\n"
            "for step in sequence.unbind(0):  # not sequence[t]\n"
            "    ..."
        )


def _fills_a_whole_for_a_slice(entry: Entry) -> bool:
    op = entry.op
    if op.plain_name not in ("select_backward", "slice_backward"):
        return False
    return FEWEST_SLICES * math.prod(op.shapes[0] if op.shapes else ()) <= math.prod(op.out_shape)
