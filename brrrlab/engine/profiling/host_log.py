"""What Python did during a traced call, apart from running operators."""

from dataclasses import dataclass, field
from typing import NamedTuple

from brrrlab.measurement.operators import Op, Site

COMPILING = "compiling"
SAMPLE_EVERY_S = 0.001


class Sample(NamedTuple):
    time_s: float
    site: Site


class Mark(NamedTuple):
    name: str
    start_s: float
    end_s: float
    site: Site


@dataclass
class HostLog:
    """Of one call, with times from the start of its trace."""

    samples: list[Sample] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    returned_s: float = float("inf")
    python: list[tuple[float, Op, Site]] = field(default_factory=list)
    """For a trace from a file, in place of samples: the stretches without operators, each by its end."""

    def stretches(self, name: str) -> list[tuple[float, float]]:
        return [(mark.start_s, mark.end_s) for mark in self.marks if mark.name == name]
