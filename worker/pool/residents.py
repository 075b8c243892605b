"""The two runners that stay between jobs, and so keep their CUDA context and their compiled functions.

One only ever times, and the other traces, because the profiler leaves a process slower for good. Between
requests they are frozen and hold no tensors. They run nothing but the code of installed labs.
"""

import contextlib
import logging
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field

from labs.format.parsing import loader, python_source
from labs.protocol import Event, ExperimentJob
from worker.ipc.messages import Request, Response
from worker.runners.events import until_finished
from worker.runners.forks import Runner
from worker.runners.stopping import Cancelled, Stopped

GRACE_S = 3
"""How long a job waits for one point to be precompiled. Ending that sooner would lose all earlier ones."""
Start = Callable[[Callable[[], bool]], Runner]
log = logging.getLogger(__name__)


@dataclass(eq=False)
class Resident:
    start: Start
    runner: Runner | None = None
    rehearsed: dict[tuple[str, str], int | None] = field(default_factory=dict)
    """By lab and experiment, how many cases it has built. None once it has built them all."""

    def do(self, errand: Request, cancelled: Callable[[], bool]) -> Generator[Event, None, Response]:
        """Whatever goes wrong retires the runner, as does a cancellation."""
        try:
            runner = self._awake(cancelled)
            response = yield from _exchange(runner, errand)
        except BaseException:
            self.dismiss()
            raise
        if response.unfit:
            log.info("A resident runner is retired: %s.", response.unfit)
            self.dismiss()
        else:
            runner.freeze()
        return response

    def next_case(self, job: ExperimentJob) -> int | None:
        return self.rehearsed.get(_name(job), 0)

    def precompile(self, job: ExperimentJob, case: int, cancelled: Callable[[], bool]) -> None:
        doing = self.do(Request(action="precompile", job=job, case=case), cancelled)
        try:
            while True:
                next(doing)
        except StopIteration as done:
            response: Response = done.value
        if response.unfit:
            raise Stopped(response.unfit)
        self.rehearsed[_name(job)] = case + 1 if response.more else None

    rehearse = precompile  # Its released name.

    def load(self, job: ExperimentJob, case: int, give_way: Callable[[], bool]) -> None:
        """Trace a case whose kernels are in the cache. Other runners may be using the device."""
        with contextlib.suppress(Cancelled, Stopped):  # The job traces it itself, and reports any failure.
            list(self.do(Request(action="load", job=job, case=case), _after_grace(give_way)))

    def dismiss(self) -> None:
        if self.runner:
            self.runner.close()
        self.runner, self.rehearsed = None, {}

    def _awake(self, cancelled: Callable[[], bool]) -> Runner:
        if self.runner:
            self.runner.renew(cancelled)
            try:
                list(_exchange(self.runner, Request(action="answer")))
                return self.runner
            except Stopped:  # It died in its sleep, which is no fault of this job's.
                self.dismiss()
        self.runner = self.start(cancelled)
        return self.runner


class Residents:
    def __init__(self, start: Start) -> None:
        self.timer, self.tracer = Resident(start), Resident(start)
        self._refused: set[tuple[str, str]] = set()
        """Experiments that failed to precompile. They get a new runner every time."""

    @property
    def are_running(self) -> bool:
        return bool(self.timer.runner or self.tracer.runner)

    def accept(self, job: ExperimentJob) -> bool:
        return may_share_a_process(job) and _name(job) not in self._refused

    def run(self, job: ExperimentJob, cancelled: Callable[[], bool]) -> Iterator[Event]:
        response = yield from self.timer.do(Request(action="time", job=job), cancelled)
        if response.timed:
            yield from self.tracer.do(Request(action="trace", job=job, timed=response.timed), cancelled)

    def would_precompile(self, job: ExperimentJob) -> bool:
        return _name(job) not in self._refused and any(
            resident.next_case(job) is not None for resident in (self.timer, self.tracer)
        )

    def precompile(self, job: ExperimentJob, give_way: Callable[[], bool]) -> bool:
        """Build every point in both runners. False if it gave way, and so has more to do."""
        try:
            for resident in (self.timer, self.tracer):
                while (case := resident.next_case(job)) is not None:
                    if give_way():
                        return False
                    resident.precompile(job, case, _after_grace(give_way))
        except Cancelled:
            return False
        except Stopped as stopped:  # Whoever runs it will be told why.
            log.info("%s.%s gets no resident runner: %s", *_name(job), stopped)
            self._refused.add(_name(job))
        return True

    would_rehearse, rehearse = would_precompile, precompile  # Their released names.

    def dismiss(self) -> None:
        self.timer.dismiss()
        self.tracer.dismiss()


def may_share_a_process(job: ExperimentJob) -> bool:
    """Helper modules and custom operators have global names, which two labs may both use."""
    lab = loader.remembered(job.slug, job.files)
    return (
        lab.experiments[job.experiment].resident
        and [name for name in job.files if name.endswith(".py") and "/" not in name] == [python_source.FILE]
        and "torch.library" not in job.files[python_source.FILE]
    )


def _exchange(runner: Runner, request: Request) -> Generator[Event, None, Response]:
    runner.send(request.model_dump_json().encode())
    yield from until_finished(runner)
    return Response.model_validate_json(runner.receive())


def _name(job: ExperimentJob) -> tuple[str, str]:
    return job.slug, job.experiment


def _after_grace(give_way: Callable[[], bool]) -> Callable[[], bool]:
    unwanted_since = time.monotonic()

    def cancelled() -> bool:
        nonlocal unwanted_since
        if not give_way():
            unwanted_since = time.monotonic()
        return time.monotonic() > unwanted_since + GRACE_S

    return cancelled
