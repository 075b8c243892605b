"""What every referee does: it gives the two players their orders, and has each result checked."""

import secrets
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from brrrlab.measurement.results import Device
from labs.format.steps.challenge import Challenge, Files
from labs.protocol import Finished, Grade, Graded
from labs.protocol.pictures import Mistakes
from worker.disturbance import Machine
from worker.handlers.base import JobContext
from worker.handlers.grading.second_opinion import SecondOpinion
from worker.ipc.channel import Garbled
from worker.ipc.grading import Care, GradingCommand, Output, Reply, Sizes, Trial, Watched
from worker.ipc.messages import PlayTask, RanksTask
from worker.runners.forks import Runner
from worker.runners.stopping import Cause, Stopped

ANSWER: TypeAdapter[Reply | Finished] = TypeAdapter(Annotated[Reply | Finished, Field(discriminator="kind")])
ONLY_BY_LUCK = "The values on the GPU were right, but only by luck."
IN_USE = "Another program may be using the device, which whoever hosts this site can check."


class Decided(Exception):
    def __init__(
        self, status: Grade, message: str, cause: Cause | None = None, mistakes: Mistakes | None = None
    ) -> None:
        self.graded = Graded(status=status, message=message[:3000], mistakes=mistakes)
        self.cause = cause


class JudgeFailed(Exception):
    """Our failure, which says nothing about the submission."""

    def __init__(self, message: str, cause: Cause = Cause.CODE) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass
class Round:
    trial: Trial
    sample: int | None
    reply: Reply
    elements: bytes
    elapsed_s: float
    waited_s: float = 0
    """How long the player's threads waited for a core during the call, by its own account."""


class BaseReferee:
    def __init__(
        self,
        challenge: Challenge,
        device: Device,
        judge: Runner,
        contestant: Runner,
        machine: Machine | None = None,
        second_opinion: SecondOpinion | None = None,
    ) -> None:
        self.machine = machine or Machine()
        self.cause: Cause | None = None
        """Why the submission's process ended, if it did."""
        self.depends_on_timing = False
        """Whether it failed on speed alone, and by a margin that a disturbance could explain."""
        self.challenge, self.device, self.judge, self.contestant = challenge, device, judge, contestant
        self.second_opinion = second_opinion
        self._has_gpu_kernels = device.kind == "cuda" and challenge.language != "pytorch"
        self.note = ""
        """What the task's own rules remarked about the submission's last call."""
        self._upstreams: dict[str, Output] = {}
        self._judge_is_rehearsing = False

    # Checking a result, and finding the fault behind a wrong one.

    def _check(self, sizes: Sizes, timed: Sizes, sampled: bool = False) -> Reply:
        """One call that is not timed, with its launches watched."""
        # Guard zones need copies of the tensors, for which the timed size may leave no room.
        played = self._play(self.contestant, sizes, sampled, care=self._care("wait" if sampled else "guard"))
        try:
            return self._verify(played)
        except Decided as decision:
            if cause := self._cause_in_cuda(sizes, timed):
                message = f"{decision.graded.message}\n{cause}"
                raise Decided("wrong", message, mistakes=decision.graded.mistakes) from None
            raise

    def _care(self, care: Care) -> Care | None:
        return care if self._has_gpu_kernels else None

    def _cause_in_cuda(self, *all_sizes: Sizes) -> str:
        """Looks for a race or a stray read behind a wrong result. A race may show only on a large input."""
        if self.challenge.language != "cuda":
            return ""
        try:
            for sizes in all_sizes:
                self._play(self.contestant, sizes, care="repeat")
        except Decided as found:
            return found.graded.message if found.graded.status == "error" else ""
        return ""

    def _watched(self) -> Watched:
        return self.second_opinion.result() if self.second_opinion else Watched()

    def _with_fault(self, message: str) -> str:
        """Adds what the interpreter found. It comes last, because the editor marks the last line named."""
        watched = self._watched()
        if not watched.fault:
            return message
        found = f"Triton's interpreter found a fault. {with_sizes(watched.sizes)[:300]}{watched.fault}"
        return f"{message}\n{found}"

    def _require_own_kernels(self, launches: int, library_calls: list[str]) -> None:
        language = self.challenge.language
        if language != "pytorch" and (library_calls or not launches):
            ran = f"It also ran {listed(library_calls)}." if library_calls else "None ran."
            name = {"triton": "Triton", "cuda": "CUDA C++"}[language]
            raise Decided("wrong", f"All of the arithmetic must be done by your own {name} kernel. {ran}")

    # Orders to the players.

    def _begin_rehearsal(self, first_check: Sizes, timed: Sizes) -> None:
        """The judge compiles the solution while the contestant compiles the submission."""
        self._upstream(first_check)  # Asked now, so that the contestant need not wait for the judge.
        trial = Trial(sizes=timed, seed=0, calls=self.challenge.calls, upstream=self._upstream(timed))
        self.judge.send(GradingCommand(do="rehearse", trial=trial).model_dump_json().encode())
        self._judge_is_rehearsing = True

    def _waited_s(self, player: Runner) -> float:
        return self._ask(player, GradingCommand(do="waited")).waited_s

    def _play(
        self,
        player: Runner,
        sizes: Sizes,
        sampled: bool = True,
        laps: int = 1,
        library: bool = False,
        care: Care | None = None,
        starter: bool = False,
    ) -> Round:
        trial = self._prepare(player, sizes, laps, library, starter)
        sample = secrets.randbits(32) if sampled else None
        waited_before_s = self._waited_s(player)
        start = self.machine.clock_s()
        reply = self._ask(player, GradingCommand(do="call", sample=sample, care=care))
        elements = self._receive(player)
        elapsed_s = self.machine.clock_s() - start
        if reply.wrong and player is self.judge:
            raise JudgeFailed(reply.wrong)
        if reply.wrong:
            raise Decided("error" if reply.is_a_fault else "wrong", f"{with_sizes(sizes)}{reply.wrong}")
        if player is self.contestant:
            self.note = reply.note
        return Round(trial, sample, reply, elements, elapsed_s, self._waited_s(player) - waited_before_s)

    def _prepare(
        self, player: Runner, sizes: Sizes, laps: int = 1, library: bool = False, starter: bool = False
    ) -> Trial:
        calls = self.challenge.calls * laps
        trial = Trial(sizes=sizes, seed=secrets.randbits(62), calls=calls, upstream=self._upstream(sizes))
        self._ask(player, GradingCommand(do="prepare", trial=trial, library=library, starter=starter))
        return trial

    def _upstream(self, sizes: Sizes) -> Output | None:
        """For a backward pass. Only the judge can know the form of the gradient before the call."""
        if not self.challenge.backward:
            return None
        if repr(sizes) not in self._upstreams:
            trial = Trial(sizes=sizes, seed=0, calls=1)
            command = GradingCommand(do="plan_upstream", trial=trial, dtype=self.challenge.dtype)
            [self._upstreams[repr(sizes)]] = self._ask(self.judge, command).outputs
        return self._upstreams[repr(sizes)]

    def _verify(self, played: Round) -> Reply:
        reply = self._judge(played)
        if reply.wrong:
            raise Decided("wrong", f"{with_sizes(played.trial.sizes)}{reply.wrong}", mistakes=reply.mistakes)
        return reply

    def _judge(self, played: Round, preview: bool = False) -> Reply:
        command = GradingCommand(
            do="judge",
            trial=played.trial,
            sample=played.sample,
            outputs=played.reply.outputs,
            dtype=self.challenge.dtype,
            tolerance=self.challenge.tolerance,
            preview=preview,
        )
        with self.contestant.paused():
            return self._ask(self.judge, command, elements=played.elements)

    def _ask(self, player: Runner, command: GradingCommand, elements: bytes | None = None) -> Reply:
        if player is self.judge and self._judge_is_rehearsing:
            self._judge_is_rehearsing = False
            self._answer(player)
        player.send(command.model_dump_json().encode())
        if elements is not None:
            player.send(elements)
        return self._answer(player)

    def _answer(self, player: Runner) -> Reply:
        try:
            answer = ANSWER.validate_json(self._receive(player))
        except ValidationError:
            answer = Finished(state="failed", message="The process sent something that is not a result.")
        if isinstance(answer, Finished):
            raise self._failure(player, Stopped.reported_in(answer))
        return answer

    def _receive(self, player: Runner) -> bytes:
        try:
            return player.receive()
        except Garbled:
            raise self._failure(player, Stopped("The process sent something that is not a result.")) from None
        except Stopped as stopped:
            raise self._failure(player, stopped) from None

    def _failure(self, player: Runner, stopped: Stopped) -> Exception:
        if player is self.judge or stopped.cause is Cause.WORKER:
            return JudgeFailed(str(stopped), stopped.cause)
        return Decided("limit" if stopped.at_limit else "error", str(stopped), stopped.cause)


def with_sizes(sizes: Sizes) -> str:
    return "With " + ", ".join(f"{name} = {value}" for name, value in sizes.items()) + ": " if sizes else ""


def listed(names: list[str]) -> str:
    counts = Counter(name.removeprefix("aten::")[:60] for name in names).most_common(6)
    return ", ".join(name if count == 1 else f"{name} ×{count}" for name, count in counts)


def as_judge(challenge: Challenge, files: Files, **options: Any) -> PlayTask:
    return PlayTask(
        task_source=files.task,
        source=files.solution,
        modules=files.modules,
        helpers=files.helpers,
        reference_dtype=challenge.reference_dtype,
        memory_advice=IN_USE,
        **options,
    )


def as_contestant(files: Files, source: str, **options: Any) -> PlayTask:
    return PlayTask(
        task_source=files.public_task, source=source, modules=files.modules, helpers=files.helpers, **options
    )


def start_judge(task: PlayTask | RanksTask, context: JobContext) -> Runner:
    # The judge's clock runs while the submission plays, which must not be a way to make the judge fail.
    settings = context.launcher.settings
    wall_s = settings.limits(context.trusted).wall_s + settings.code_time_limit_s
    return context.launcher.start(task, context.trusted, wall_s)
