"""A decoding loop puts its whole sequence through the model at every step, for want of a KV cache."""

from collections.abc import Iterator
from itertools import pairwise
from math import prod
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, operands, times
from brrrlab.measurement.ledger import Entry, Ledger, Stake, calls_in, heaviest

FEWEST_TURNS = 4


class RecomputedPrefix(Finding):
    kind: Literal["recomputed_prefix"] = "recomputed_prefix"
    turns: Tally
    first: str
    last: str

    order: ClassVar[int] = 142
    lab: ClassVar[str] = "inference"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        growing = [reuse for reuse in dataflow.reuses(ledger.entries, FEWEST_TURNS) if _grows(reuse.matmuls)]
        if not growing:
            return
        depths = dataflow.matmul_depths(ledger.entries)
        stake: Stake = {}
        for matmuls, matrix_bytes in growing:
            if max(depths[entry] for entry in matmuls) == depths[matmuls[0]]:
                continue  # No turn needs the one before, so these are separate inputs of rising size.
            new_size = _size_of(matmuls[1]) - _size_of(matmuls[0])
            # With a cache, each turn would still read the weights, and multiply its new rows.
            reading_s = matrix_bytes / ledger.ceilings["memory"] / WELL_TUNED
            for entry in matmuls[1:]:
                stake[entry] = entry.busy_s - max(reading_s, entry.busy_s * new_size / _size_of(entry))
        if place := ledger.claim(stake, idle=False):
            main = heaviest(stake, place)
            turns = next(reuse.matmuls for reuse in growing if main in reuse.matmuls)
            yield cls(
                **place, turns=calls_in(turns), first=operands(turns[0].op), last=operands(turns[-1].op)
            )

    @property
    def title(self) -> str:
        return "Each step recomputes the whole sequence so far, with no KV cache"

    @property
    def evidence(self) -> str:
        return (
            f"The same weights were multiplied {times(self.turns)}, by an input that grew by as much each "
            f"time and depended on the turn before: from {self.first} to {self.last}."
        )

    @property
    def fix(self) -> str:
        return (
            "# In a causal model, earlier positions do not change. Keep their keys and values.\n"
            "out = model(tokens[:, -1:], past_key_values=cache, use_cache=True)"
        )


def _grows(matmuls: list[Entry]) -> bool:
    """Whether each has more work than the last, and always by the same amount."""
    increases = [_size_of(later) - _size_of(earlier) for earlier, later in pairwise(matmuls)]
    if min(increases) <= 0:
        return False
    if calls_in(matmuls) == len(matmuls):
        return len(set(increases)) == 1
    # The call was skimmed, so there are turns between those that we see.
    are_whole_turns = all(increase % increases[0] == 0 for increase in increases)
    return are_whole_turns and sum(increases) // increases[0] < calls_in(matmuls)


def _size_of(matmul: Entry) -> int:
    """With the same weights, its work is in step with the size of its result."""
    return prod(matmul.op.out_shape)
