"""How the excerpts that were traced of a skimmed call stand for the whole of it.

    host      [ a ] [ b ] [ a ] [ b ]     not traced      [   M   ] [ c ]
    weight      40    40    40    40          0               1       25

A step's time runs from the end of the step before it, so it includes the Python that led up to it.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from typing import NamedTuple


class Untraced(NamedTuple):
    start_s: float
    end_s: float
    operators: int


class _Period(NamedTuple):
    """It starts where the one before it ends. Its totals are those up to its end."""

    end_s: float
    weight: int
    traced_s: float
    whole_s: float


@dataclass
class Sampling:
    """An empty one is that of a call which was traced in full. Each moment then has a weight of 1."""

    untraced: list[Untraced] = field(default_factory=list)
    periods: list[_Period] = field(default_factory=list)

    @property
    def untraced_operators(self) -> int:
        return sum(stretch.operators for stretch in self.untraced)

    def extend(self, end_s: float, weight: int) -> None:
        """Let the time from the last end until this one count `weight` times."""
        last = self.periods[-1] if self.periods else _Period(0, 1, 0, 0)
        length_s = end_s - last.end_s
        traced_s = last.traced_s + (length_s if weight else 0)
        self.periods.append(_Period(end_s, weight, traced_s, last.whole_s + weight * length_s))

    def weight_at(self, time_s: float) -> int:
        return self._period_at(time_s).weight if self.periods else 1

    def traced_s(self, start_s: float, end_s: float) -> float:
        """How much of the time between two moments was traced."""
        if not self.periods:
            return end_s - start_s
        return self._until(end_s).traced_s - self._until(start_s).traced_s

    def whole_s(self, start_s: float, end_s: float) -> float:
        """How much time that stands for."""
        if not self.periods:
            return end_s - start_s
        return self._until(end_s).whole_s - self._until(start_s).whole_s

    def _period_at(self, time_s: float) -> _Period:
        return self.periods[min(bisect_left(self.periods, (time_s,)), len(self.periods) - 1)]

    def _until(self, time_s: float) -> _Period:
        """The period that holds this moment, cut short there."""
        end_s, weight, traced_s, whole_s = self._period_at(time_s)
        to_come_s = end_s - time_s
        return _Period(time_s, weight, traced_s - (to_come_s if weight else 0), whole_s - weight * to_come_s)
