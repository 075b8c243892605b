"""A Python loop runs a few small operators on each of many tensors, such as a model's parameters."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, grouped, total_of
from brrrlab.measurement.operators import GATHERS

FEWEST_TENSORS = 6
MOST_OPERATORS_EACH = 8  # For each tensor.
MOST_TENSORS_EACH = 4  # For each operator.


class ParameterLoop(Finding):
    kind: Literal["parameter_loop"] = "parameter_loop"
    tensors: Tally
    operators: Tally

    order: ClassVar[int] = 140
    lab: ClassVar[str] = "overhead"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        candidates = ledger.where(_may_be_in_such_a_loop)
        entries: list[Entry] = []
        most_tensors = 0
        for at_one_line in grouped(candidates, lambda entry: entry.line).values():
            tensors = _long_lived_tensors(at_one_line)
            if tensors >= max(FEWEST_TENSORS, calls_in(at_one_line) / MOST_OPERATORS_EACH):
                entries += at_one_line
                most_tensors = max(most_tensors, tensors)
        stake = {entry: entry.time_s - entry.floor_s / WELL_TUNED for entry in entries}
        if sum(entry.calls * entry.idle_s for entry in entries) < 0.5 * total_of(stake):
            return  # The tensors are large, and launching is not what takes the time.
        if place := ledger.claim(stake):
            yield cls(**place, tensors=most_tensors, operators=calls_in(entries))

    @property
    def title(self) -> str:
        return "A loop launches small kernels for each parameter or tensor in a list"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.operators, 'small operator')} ran on {self.tensors:,} separate tensors, one at a "
            f"time. Launching them took {seconds(self.time_s)} more than their work needs."
        )

    @property
    def fix(self) -> str:
        return (
            "# The torch._foreach operators take whole lists, in a few launches.\n"
            "torch._foreach_lerp_(averages, weights, 0.01)\n"
            "torch._foreach_add_(parameters, gradients, alpha=-lr)\n"
            "norms = torch._foreach_norm(gradients)"
        )


def _may_be_in_such_a_loop(entry: Entry) -> bool:
    if entry.activity != "operator" or entry.site.module or entry.op.backward or entry.site.compiled:
        return False
    # An operator that takes a whole list is no loop. And no foreach operator could stand in for a gather.
    if len(entry.op.reads) > MOST_TENSORS_EACH or entry.op.plain_name in GATHERS:
        return False
    return entry.op.family in ("pointwise", "reduction", "movement") and "_foreach_" not in entry.op.name


def _long_lived_tensors(entries: list[Entry]) -> int:
    """How many tensors they read that are older than the call, as parameters are, or are gradients."""
    storages = set()
    for entry in entries:
        if any(source and source.op.matmul_flops and not source.op.backward for source in entry.sources):
            continue  # It works on a layer's output, so the loop is over layers.
        for access, source in zip(entry.op.reads, entry.sources, strict=True):
            if source is None or source.op.backward:
                storages.add(access.storage)
    return len(storages)
