"""Takes a grade, and takes it again if other programs' use of memory spoiled it."""

import time
from collections.abc import Callable, Generator
from dataclasses import dataclass

from brrrlab.measurement.results import Device
from labs.format.steps.challenge import Challenge
from labs.protocol import Graded, Phase
from worker import disturbance
from worker.disturbance import Disturbed, Machine, MemoryReading
from worker.handlers.grading.base import JudgeFailed
from worker.handlers.grading.referee import Referee
from worker.handlers.grading.results_only import ResultsReferee
from worker.handlers.grading.second_opinion import SecondOpinion
from worker.handlers.grading.untimed import InterpretingReferee
from worker.runners.forks import Runner
from worker.runners.stopping import Cause

MOST_TAKES = 3
PAUSE_S = 1
"""Between takes, for the other program to let go."""
GREEDY_CARD_SHARE = 0.5
LEFT_NO_ROOM = (
    "It kept most of the GPU's memory, which left too little to check it. Keep fewer tensors alive."
)


class ShortOfMemory(Disturbed):
    pass


@dataclass
class Grader:
    challenge: Challenge
    device: Device
    machine: Machine
    start_judge: Callable[[], Runner]
    start_contestant: Callable[[], Runner]
    printed: str = ""
    """What the submission printed in the last take."""
    second_opinion: SecondOpinion | None = None

    def grade(self) -> Generator[Phase, None, Graded]:
        """Raises Disturbed or JudgeFailed where there is no fair grade to give.

        The referee repeats a disturbed timing itself, which is quicker than starting afresh. A take that
        ran into the time limit is not repeated here, because it would hold up the queue for as long again.
        """
        for _ in range(MOST_TAKES - 1):
            try:
                return (yield from self._take())
            except ShortOfMemory:
                yield Phase(text="The machine was short of memory. Starting again")
                time.sleep(PAUSE_S)
        return (yield from self._take())

    def _take(self) -> Generator[Phase, None, Graded]:
        before = self.machine.memory()
        with self.start_judge() as judge, self.start_contestant() as contestant:
            kind = self._kind_of_referee()
            referee = kind(self.challenge, self.device, judge, contestant, self.machine, self.second_opinion)
            try:
                graded = yield from referee.conduct()
                cause = referee.cause
            except JudgeFailed as failure:
                graded = self._excuse_or_blame(failure, before, judge, contestant)
                cause = failure.cause
            self.printed = contestant.printed()
        # Both players are dead, so whatever the machine shows from here on is somebody else's doing.
        if graded.status in ("error", "limit"):
            self._require_enough_memory(before, cause, contestant)
        if cause is Cause.TIME_LIMIT and self.machine.cpu_is_busy():
            raise Disturbed(disturbance.CPU_BUSY)
        if (referee.depends_on_timing or cause is Cause.TIME_LIMIT) and self.machine.card_is_busy():
            raise Disturbed(disturbance.CARD_BUSY)
        return graded

    def _kind_of_referee(self) -> type[Referee | InterpretingReferee | ResultsReferee]:
        if not self.challenge.timed:
            return ResultsReferee
        return InterpretingReferee if self.challenge.is_interpreted_on(self.device) else Referee

    def _excuse_or_blame(
        self, failure: JudgeFailed, before: MemoryReading, judge: Runner, contestant: Runner
    ) -> Graded:
        """The judge's failure is ours, unless the submission starved it of the GPU's memory."""
        judge.close()
        with_contestant = self.machine.memory()
        contestant.close()
        held_share = with_contestant.used_card_share - self.machine.memory().used_card_share
        if failure.cause is Cause.OUT_OF_MEMORY and held_share > GREEDY_CARD_SHARE:
            return Graded(status="limit", message=LEFT_NO_ROOM)
        self._require_enough_memory(before, failure.cause, contestant)
        raise failure

    def _require_enough_memory(self, before: MemoryReading, cause: Cause | None, contestant: Runner) -> None:
        shortage = disturbance.memory_shortage(
            before,
            after=self.machine.memory(),
            ran_out=cause is Cause.OUT_OF_MEMORY,
            share_of_limit=contestant.peak_share_of_memory_limit,
        )
        if shortage:
            raise ShortOfMemory(shortage)
