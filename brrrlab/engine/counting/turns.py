"""Decides which turns of a loop can stand for the others. A *turn* is one call of the module that it repeats.

    turn      0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 ...
    sample    x x x x                    x                          x
    stands for      [3 to 7 ] [        8 to 16         ] [     17 to 25  ...

Each other turn is taken to be like the nearest sample. If the work grows steadily, as with a KV cache, then
half are taken for too small and half for too large, and the total between two samples is exact.

A *run* is a row of turns with like arguments. Reading a prompt is one, and generating its tokens is the next.
"""

import math
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
SIMILAR_ARGUMENTS = 1.25  # The most that their sizes may differ, as a ratio.

# What a steady loop keeps to.
MOST_ERROR = 0.02  # Of the estimate for turns that were counted too.
SIMILAR_WORK = 1.5  # Of two samples with uncounted turns between them, as a ratio.
SIMILAR_TIME = 2  # Of an uncounted turn and its neighbours, as a ratio.


class Arguments(NamedTuple):
    """As much of a turn's arguments as may change what it does."""

    settings: tuple[object, ...]
    sizes: tuple[int, ...]

    @classmethod
    def of(cls, values: Iterable[object]) -> "Arguments":
        settings: list[object] = []
        sizes = []
        for value in values:
            if isinstance(value, torch.Tensor):
                settings.append(value.dtype)
                sizes.append(value.numel())
            else:  # A number is mostly a position or a time step, and so is new in every turn.
                settings.append(value if isinstance(value, bool | str) else type(value))
        return cls(tuple(settings), tuple(sizes))

    def are_like(self, other: "Arguments") -> bool:
        if self.settings != other.settings:
            return False
        pairs = zip(self.sizes, other.sizes, strict=True)
        return all(max(pair) <= SIMILAR_ARGUMENTS * min(pair) for pair in pairs)


@dataclass(eq=False)
class Turn:
    arguments: Arguments
    run: int
    is_sample: bool
    ops: list[Op] | None = None
    """None if it was not counted."""
    time_s: float = 0
    """Noted if it was not counted."""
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

    def add(self, arguments: Arguments, may_be_skipped: bool = True) -> Turn:
        """The next turn, which says whether it is a sample."""
        position = len(self.turns)
        if not (self.turns and may_be_skipped and arguments.are_like(self.turns[-1].arguments)):
            self._run_start = position
        so_far = position - self._run_start
        spacing = max(LEAST_SPACING, int(SPACING_SHARE * so_far)) | 1  # If odd, no turn lies halfway.
        is_sample = (
            so_far < FIRST_SAMPLES
            or position - self._last_sample >= spacing
            or not arguments.are_like(self.turns[self._last_sample].arguments)
        )
        if is_sample:
            self._last_sample = position
        self.turns.append(Turn(arguments, self._run_start, is_sample))
        return self.turns[-1]

    def is_steady(self) -> bool:
        """Whether all that is known of the other turns agrees with the samples."""
        uncounted_s = excess_s = 0.0
        for stretch in self._stretches():
            if not _has_like_operators(stretch) or not _has_like_work(stretch):
                return False
            # Nothing costly can hide in an uncounted turn, because its time would show it.
            times_s = [turn.time_s for turn in stretch.between if turn.ops is None]
            usual_s = statistics.median_low(times_s) if times_s else 0
            uncounted_s += sum(times_s)
            excess_s += sum(time_s - usual_s for time_s in times_s if time_s > SIMILAR_TIME * usual_s)
        return excess_s <= NEGLIGIBLE * uncounted_s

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
            for position, op in enumerate(before.ops or []):
                op.calls = before.weight
                op.kind = kinds.setdefault((before.run, position), len(kinds) + 1)

    def operators(self) -> list[int]:
        """How many each turn has. One that was not counted has as many as the turn before it."""
        sizes: list[int] = []
        for turn in self.turns:
            sizes.append(sizes[-1] if turn.ops is None else len(turn.ops))
        return sizes

    def _stretches(self) -> Iterator[_Stretch]:
        for _, run in groupby(self.turns, key=lambda turn: turn.run):
            typical = list(run)[UNTYPICAL_TURNS:]
            if not typical:
                continue
            before, between = typical[0], list[Turn]()
            for turn in typical[1:]:
                if turn.is_sample:
                    yield _Stretch(before, between, turn)
                    before, between = turn, []
                else:
                    between.append(turn)
            yield _Stretch(before, between, None)


def _has_like_operators(stretch: _Stretch) -> bool:
    names = [op.name for op in stretch.before.ops or []]
    for turn in [*stretch.between, stretch.after]:
        if turn and turn.ops is not None and [op.name for op in turn.ops] != names:
            return False
    return True


def _has_like_work(stretch: _Stretch) -> bool:
    before, between, after = stretch
    if not (between and after):
        return True
    for figure in ("flops", "bytes"):
        ends = [_total(before, figure), _total(after, figure)]
        if any(turn.ops is None for turn in between):
            if max(ends) > SIMILAR_WORK * min(ends):
                return False
        else:
            counted = statistics.fmean(_total(turn, figure) for turn in between)
            if not math.isclose(statistics.fmean(ends), counted, rel_tol=MOST_ERROR):
                return False
    return True


def _total(turn: Turn, figure: str) -> float:
    return float(sum(getattr(op, figure) for op in turn.ops or []))
