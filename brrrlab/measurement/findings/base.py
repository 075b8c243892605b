"""What every kind of finding has."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Self

from brrrlab.core.data import Amount, Data, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.ledger import Knowledge, Ledger
from brrrlab.measurement.operators import Op

# A well-tuned kernel gets about this share of its roof, so a fix is not expected to get more.
WELL_TUNED = 0.7


class Finding(Data):
    kind: str
    file: str
    line: Tally
    """In the user's own code. 0 if none of it was on the stack."""
    module: str = ""
    other_lines: list[Tally] = []
    time_s: Amount
    """The time at stake: an estimate of what the fix would save in one call."""
    launching_s: Amount | None = None
    spare_s: Amount | None = None
    """Given if the GPU's time is at stake, but the host would soon be the limit: how long the host takes to
    launch the call's kernels, and how much longer the call takes."""

    order: ClassVar[int]
    """Lower numbers look first, and claim the time that they explain. So the more specific cause wins."""
    lab: ClassVar[str]
    """The slug of the lab that teaches it."""
    needs: ClassVar[tuple[Knowledge, ...]] = ()
    """It is not looked for where one of these is lacking."""

    @classmethod
    @abstractmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]: ...

    @property
    @abstractmethod
    def title(self) -> str:
        """The cause, in a few words."""

    @property
    @abstractmethod
    def evidence(self) -> str:
        """What this run showed."""

    @property
    def explanation(self) -> str:
        """The evidence, and any limit to what the fix can save."""
        if self.launching_s is None or self.spare_s is None:
            return self.evidence
        return (
            f"{self.evidence} But Python takes {seconds(self.launching_s)} to launch this call's kernels. "
            f"Until there are fewer launches, shorter kernels can save only about {seconds(self.spare_s)}."
        )

    @property
    @abstractmethod
    def fix(self) -> str:
        """A few lines of Python."""

    @property
    def attempt(self) -> str | None:
        """The mode that tries the fix, if it is a mechanical one. See `engine.modes`."""
        return None

    def to_dict(self) -> dict[str, Any]:
        words = {"title": self.title, "evidence": self.explanation, "fix": self.fix}
        return self.model_dump() | words | {"lab": self.lab, "attempt": self.attempt}


def seconds(time_s: float) -> str:
    return show(time_s, "s")


def percent(share: float) -> str:
    return "under 1%" if share < 0.01 else f"{min(share, 1):.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def times(number: int) -> str:
    return {1: "once", 2: "twice"}.get(number, f"{number:,} times")


def operands(op: Op, most: int = 3) -> str:
    """As in `float32[8, 16], float32[16]`."""
    pairs = list(zip(op.dtypes, op.shapes, strict=False))[:most]
    return ", ".join(f"{dtype}{list(shape)}" for dtype, shape in pairs)
