"""Why a runner ended before its job did."""

import enum
from typing import Self

from labs.protocol import Finished


class Cause(enum.Enum):
    """Why a runner ended before its job did."""

    CODE = enum.auto()
    """The code that it ran raised an error, crashed or exited."""
    WORKER = enum.auto()
    """The worker failed, not the code that it ran."""
    OUT_OF_MEMORY = enum.auto()
    """The device refused an allocation."""
    TIME_LIMIT = enum.auto()
    OTHER_LIMIT = enum.auto()


class Stopped(Exception):
    """A runner ended before its job did."""

    def __init__(
        self, message: str, at_limit: bool = False, ours: bool = False, *, cause: Cause = Cause.CODE
    ) -> None:
        """`at_limit` and `ours` are short for the causes OTHER_LIMIT and WORKER."""
        super().__init__(message)
        self.cause = cause
        if at_limit:
            self.cause = Cause.OTHER_LIMIT
        if ours:
            self.cause = Cause.WORKER

    @property
    def ours(self) -> bool:
        return self.cause is Cause.WORKER

    @classmethod
    def reported_in(cls, finished: Finished) -> Self:
        """From a runner's own last word. The only limit that a runner notices itself is memory."""
        cause = Cause.OUT_OF_MEMORY if finished.at_limit else Cause.CODE
        return cls(finished.message or "It ended early.", cause=cause)

    @property
    def at_limit(self) -> bool:
        return self.cause in (Cause.OUT_OF_MEMORY, Cause.TIME_LIMIT, Cause.OTHER_LIMIT)


class Cancelled(Exception):
    pass
