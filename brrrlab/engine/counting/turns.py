"""Decides which turns of a loop can stand for the others.

A *turn* is one call of the module that the loop repeats, with all that came since its call before.

    turn        0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 ...
    sample      x x x x                   x                          x
    stands for        [3 to 7 ] [       8 to 16        ] [     17 to 25    ...

Each other turn is taken to be like the nearest sample. If the work grows steadily, as with a KV cache, then
half are taken for too small and half for too large, and the total between two samples is exact.

A *run* is a row of turns that look alike from outside the module. Reading a prompt is one, and generating its
tokens is the next.
"""

import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import torch

from brrrlab.measurement.ledger import NEGLIGIBLE
from brrrlab.measurement.operators import Op

# A run starts with so many samples in a row, which show how one turn feeds the next.
FIRST_SAMPLES = 4
UNTYPICAL_TURNS = 2  # The first of them may set things up, so they stand for no other.
# The samples after those lie this far apart, or this share of the run so far if that is more.
LEAST_SPACING = 9
SPACING_SHARE = 1 / 3
# The most that these may differ, as ratios.
SIMILAR_SIZES = 1.25  # Of a turn and its sample.
SIMILAR_WORK = 1.5  # Of one sample and the next.
SIMILAR_COST = 1.5  # Of an uncounted turn and its neighbours.


class Outline(NamedTuple):
    """What is known of a turn as its module is called: the arguments, and the operators that led up to it."""

    settings: tuple[object, ...]
    sizes: tuple[float, ...]

    @classmethod
    def of(cls, arguments: Iterable[object], lead_in: list[Op]) -> "Outline":
        settings: list[object] = [op.name for op in lead_in]
        sizes = [_total(lead_in, "flops"), _total(lead_in, "bytes")]
        for value in arguments:
            if isinstance(value, torch.Tensor):
                settings.append(value.dtype)
                sizes.append(value.numel())
            else:  # A number is mostly a position or a time step, and so is new in every turn.
                settings.append(value if isinstance(value, bool | str) else type(value))
        return cls(tuple(settings), tuple(sizes))

    def is_like(self, other: "Outline") -> bool:
        if self.settings != other.settings:
            return False
        pairs = zip(self.sizes, other.sizes, strict=True)
        return all(max(pair) <= SIMILAR_SIZES * min(pair) for pair in pairs)


@dataclass(eq=False)
class Turn:
    outline: Outline
    run: int
    is_sample: bool
    ops: list[Op] = field(default_factory=list)
    """Only a sample has any."""
    time_s: float = 0
    allocated_bytes: int = 0
    """On a GPU, whether or not they were freed again."""
    weight: int = 1
    """How many turns it stands for, itself included. 0 if another stands for it."""


class _Stretch(NamedTuple):
    """A sample, the turns after it, and the sample that follows those unless the run has ended."""

    before: Turn
    between: list[Turn]
    after: Turn | None


class Loop:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self._run_start = self._last_sample = 0  # Positions in `turns`.

    def add(self, outline: Outline, may_be_skipped: bool = True) -> Turn:
        """The next turn, which says whether it is a sample."""
        position = len(self.turns)
        if not self.turns or not outline.is_like(self.turns[-1].outline):
            self._run_start = position
        so_far = position - self._run_start
        spacing = max(LEAST_SPACING, int(SPACING_SHARE * so_far)) | 1  # If odd, no turn lies halfway.
        is_sample = (
            not may_be_skipped
            or so_far < FIRST_SAMPLES
            or position - self._last_sample >= spacing
            or not outline.is_like(self.turns[self._last_sample].outline)
        )
        if is_sample:
            self._last_sample = position
        self.turns.append(Turn(outline, self._run_start, is_sample))
        return self.turns[-1]

    @property
    def has_settled(self) -> bool:
        """Whether the present run has had its first samples."""
        return len(self.turns) - self._run_start >= FIRST_SAMPLES

    def is_steady(self) -> bool:
        """Whether the samples agree with each other, and the costs of the other turns do too."""
        stretches = list(self._stretches())
        if not all(_are_alike(before, after) for before, _, after in stretches if after):
            return False
        # What only some turns do shows in their time. A GPU that waits for launches can do more in the same
        # time, but needs memory for the results.
        return _is_even(stretches, "time_s") and _is_even(stretches, "allocated_bytes")

    def share_out(self) -> None:
        """Give each sample, and each of its operators, the turns that it stands for."""
        # Like operators share a number. They are those at one position in the samples of one run.
        kinds: dict[tuple[int, int], int] = {}
        for before, between, after in self._stretches():
            to_the_later = len(between) // 2 if after else 0
            before.weight += len(between) - to_the_later
            if after:
                after.weight += to_the_later
            for turn in between:
                turn.weight = 0
            for position, op in enumerate(before.ops):
                op.calls = before.weight
                op.kind = kinds.setdefault((before.run, position), len(kinds) + 1)

    def operators(self) -> list[int]:
        """How many each turn has. One that was not counted has as many as the turn before it."""
        sizes: list[int] = []
        for turn in self.turns:
            sizes.append(len(turn.ops) if turn.is_sample else sizes[-1])
        return sizes

    def _stretches(self) -> Iterator[_Stretch]:
        for _, run in groupby(self.turns, key=lambda turn: turn.run):
            typical = list(run)[UNTYPICAL_TURNS:]
            if not typical:
                continue
            before = typical[0]
            between: list[Turn] = []
            for turn in typical[1:]:
                if turn.is_sample:
                    yield _Stretch(before, between, turn)
                    before, between = turn, []
                else:
                    between.append(turn)
            yield _Stretch(before, between, None)


def _is_even(stretches: list[_Stretch], figure: str) -> bool:
    """Whether what some uncounted turns cost beyond their neighbours is a negligible part of the whole."""
    total = excess = 0.0
    for stretch in stretches:
        costs = [getattr(turn, figure) for turn in stretch.between]
        usual = statistics.median_low(costs) if costs else 0
        total += sum(costs)
        excess += sum(cost - usual for cost in costs if cost > SIMILAR_COST * usual)
    return excess <= NEGLIGIBLE * total


def _are_alike(one: Turn, other: Turn) -> bool:
    if [op.name for op in one.ops] != [op.name for op in other.ops]:
        return False
    for figure in ("flops", "bytes"):
        totals = [_total(one.ops, figure), _total(other.ops, figure)]
        if max(totals) > SIMILAR_WORK * min(totals):
            return False
    return True


def _total(ops: list[Op], figure: str) -> float:
    return float(sum(getattr(op, figure) for op in ops))
