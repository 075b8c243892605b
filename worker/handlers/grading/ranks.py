"""Grades a challenge with `ranks`: right results on every rank, with few collectives and few bytes.

Nothing is timed. As in any grading, the submission is confined, and the reference runs in another process.
"""

import secrets
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from brrrlab.core.quantities import show
from labs.format.steps.challenge import Challenge, Files
from labs.protocol import Event, Finished, Graded, GradeJob, Phase, Printed, TrialJob, Tried
from worker.disturbance import CPU_BUSY, Disturbed
from worker.handlers.base import JobContext
from worker.handlers.grading.base import BaseReferee, Decided, JudgeFailed, start_judge, with_sizes
from worker.ipc import ranks as logs
from worker.ipc.grading import Sizes
from worker.ipc.messages import RanksTask
from worker.ipc.ranks import Collective, RanksCommand, RanksReply
from worker.runners.forks import Runner
from worker.runners.stopping import Cause, Stopped

ANSWER: TypeAdapter[RanksReply | Finished] = TypeAdapter(
    Annotated[RanksReply | Finished, Field(discriminator="kind")]
)
NOT_A_RESULT = "The process sent something that is not a result."


@dataclass
class Play:
    command: RanksCommand
    reply: RanksReply
    raws: list[bytes]

    @property
    def longest_log(self) -> list[Collective]:
        return max(self.reply.logs, key=logs.count)

    @property
    def sent_bytes(self) -> int:
        return max(map(logs.sent_bytes, self.reply.logs))

    @property
    def account(self) -> str:
        log = self.longest_log
        if not log:
            return "No rank made a collective."
        return (
            f"The busiest rank made {logs.count(log)} collective(s) and sent {show(self.sent_bytes, 'B')}. "
            f"It called: {logs.listed(log)}."
        )


class RanksReferee(BaseReferee):
    traces_task = False
    """Whether the reader is the lab's author, who may see the solution's lines."""

    def conduct(self) -> Generator[Phase, None, Graded]:
        try:
            checks = self._order(self.judge, RanksCommand(do="plan")).checks
            solution = self._run(self.judge, checks[0])
            plays = []
            for number, sizes in enumerate(checks, 1):
                yield Phase(text=f"Checking the result on every rank, size {number} of {len(checks)}")
                plays.append(self._run(self.contestant, sizes))
                if wrong := self._examine(plays[-1]).wrong:
                    raise Decided("wrong", _explained(plays[-1], wrong))
            return self._grade(plays, solution)
        except Decided as decision:
            self.cause = decision.cause
            return decision.graded

    def conduct_trial(self) -> Tried:
        try:
            play = self._run(self.contestant, self._order(self.judge, RanksCommand(do="plan")).small)
        except Decided as decision:
            return Tried(is_right=False, message=decision.graded.message)
        reply = self._examine(play, preview=True)
        right = "the result is right on every rank. Submitting checks more sizes, and the limits."
        message = _explained(play, reply.wrong or right)
        return Tried(is_right=not reply.wrong, message=message, expected=reply.expected, got=reply.got)

    def _grade(self, plays: list[Play], solution: Play) -> Graded:
        """Collectives are limited at every size, and bytes at the first."""
        broken = []
        most = self.challenge.max_collectives
        worst = max(plays, key=lambda play: logs.count(play.longest_log))
        if most is not None and (count := logs.count(worst.longest_log)) > most:
            broken.append(f"A rank made {count} collective(s), and may make {most}.")
        own = plays[0]
        if own.sent_bytes > self.challenge.within * solution.sent_bytes:
            limit = show(self.challenge.within * solution.sent_bytes, "B")
            broken.append(f"A rank sent {show(own.sent_bytes, 'B')}, and may send {limit}.")
        outcome = "Correct on every rank, but not there yet." if broken else "Correct on every rank."
        account = f"{with_sizes(own.command.sizes)}{own.account}"
        message = (
            f"{' '.join([outcome, *broken])}\n{account} The solution sends {show(solution.sent_bytes, 'B')}."
        )
        return Graded(status="too_slow" if broken else "passed", message=message[:3000])

    def _run(self, player: Runner, sizes: Sizes) -> Play:
        command = RanksCommand(do="play", sizes=sizes, seed=secrets.randbits(62))
        reply = self._order(player, command)
        if reply.wrong and player is self.judge:
            raise JudgeFailed(f"The solution failed. {reply.wrong if self.traces_task else ''}".strip())
        if reply.wrong:
            raise Decided("error", f"{with_sizes(sizes)}{reply.wrong}")
        if not len(reply.outputs) == len(reply.logs) == sizes["ranks"]:
            raise self._failure(player, Stopped(NOT_A_RESULT))
        return Play(command, reply, [self._receive(player) for _ in reply.outputs])

    def _examine(self, play: Play, preview: bool = False) -> RanksReply:
        changes = {"do": "judge", "outputs": play.reply.outputs, "preview": preview}
        return self._order(self.judge, play.command.model_copy(update=changes), play.raws)

    def _order(self, player: Runner, command: RanksCommand, raws: list[bytes] | None = None) -> RanksReply:
        for message in (command.model_dump_json().encode(), *(raws or [])):
            player.send(message)
        try:
            answer = ANSWER.validate_json(self._receive(player))
        except ValidationError:
            answer = Finished(state="failed", message=NOT_A_RESULT)
        if isinstance(answer, Finished):
            raise self._failure(player, Stopped.reported_in(answer))
        return answer


def _explained(play: Play, finding: str) -> str:
    lines = [f"{with_sizes(play.command.sizes)}{finding}", play.account, play.reply.unawaited]
    return "\n".join(lines).strip()


def grade(job: GradeJob, challenge: Challenge, files: Files, context: JobContext) -> Iterator[Event]:
    yield from context.launcher.prepare_sandbox("")
    with _referee(job.source, challenge, files, context, job.traces_task, "graded") as referee:
        graded = yield from referee.conduct()
        printed = referee.contestant.printed()
    if referee.cause is Cause.TIME_LIMIT and context.launcher.machine.cpu_is_busy():
        raise Disturbed(f"This could not be graded fairly, through no fault of yours. {CPU_BUSY}")
    if printed:
        yield Printed(text=printed)
    yield graded


def try_out(job: TrialJob, challenge: Challenge, files: Files, context: JobContext) -> Iterator[Event]:
    yield from context.launcher.prepare_sandbox("")
    yield Phase(text="Running your code on a small input")
    with _referee(job.source, challenge, files, context, traces_task=False, verb="tried") as referee:
        tried = referee.conduct_trial()
        printed = referee.contestant.printed()
    if printed:
        yield Printed(text=printed)
    yield tried


@contextmanager
def _referee(
    source: str, challenge: Challenge, files: Files, context: JobContext, traces_task: bool, verb: str
) -> Iterator[RanksReferee]:
    assert challenge.ranks
    launcher = context.launcher
    playing = RanksTask(
        task_source=files.public_task,
        source=source,
        modules=files.modules,
        ranks=challenge.ranks,
        dtype=challenge.dtype,
        tolerance=challenge.tolerance,
    )
    private = {"task_source": files.task, "source": files.solution, "traces_task": traces_task}
    with (
        start_judge(playing.model_copy(update=private), context) as judge,
        launcher.start(playing, trusted=False) as contestant,
    ):
        referee = RanksReferee(challenge, launcher.device, judge, contestant)
        referee.traces_task = traces_task
        try:
            yield referee
        except JudgeFailed as cause:
            raise Stopped(
                f"This could not be {verb}, through no fault of yours. {cause}", ours=True
            ) from None
