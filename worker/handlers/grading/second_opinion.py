"""Triton's interpreter as a second opinion on a submission that is graded on a GPU.

A GPU lets a small overrun or a race pass, and knows no line for a large one. The interpreter sees every
address. It needs only a core, so it works while the GPU's kernels compile.
"""

from contextlib import suppress

from pydantic import ValidationError

from labs.format.steps.challenge import Challenge, Files
from worker.ipc.channel import Garbled
from worker.ipc.grading import Sizes, Watched
from worker.ipc.messages import WatchTask
from worker.launcher import Launcher
from worker.runners.forks import Runner
from worker.runners.stopping import Stopped

LIMIT_S = 4


class SecondOpinion:
    """With `draws`, it keeps a picture of what each program touches."""

    def __init__(
        self, launcher: Launcher, challenge: Challenge, files: Files, source: str, draws: bool
    ) -> None:
        self._launcher, self._solution = launcher, files.solution
        self._task = WatchTask(
            task_source=files.public_task,
            source=source,
            modules=files.modules,
            sizes=[],
            backward=challenge.backward,
            draws=draws,
        )
        self._runner: Runner | None = None
        self._watched = Watched()

    def begin(self, sizes: list[Sizes]) -> None:
        self.close()
        self._task = self._task.model_copy(update={"sizes": sizes})
        self._runner, self._watched = self._start(self._task), Watched()

    def result(self) -> Watched:
        """Waits for it. It is empty if the interpreter was too slow, or cannot run this code."""
        if self._runner:
            runner, self._runner = self._runner, None
            self._watched = _answer_of(runner)
        return self._watched

    def reads_over_the_solutions(self) -> float:
        """The bytes that the submission loaded, as a multiple of the solution's. 0 if that is unknown."""
        own = self.result()
        if not own.read_bytes or own.sizes not in self._task.sizes:
            return 0
        task = self._task.model_copy(update={"source": self._solution, "sizes": [own.sizes]})
        solution = _answer_of(self._start(task))
        return own.read_bytes / solution.read_bytes if solution.read_bytes else 0

    def close(self) -> None:
        if self._runner:
            self._runner.close()
            self._runner = None

    def _start(self, task: WatchTask) -> Runner:
        return self._launcher.start(task, trusted=False, wall_s=LIMIT_S)


def _answer_of(runner: Runner) -> Watched:
    with runner, suppress(Stopped, Garbled, ValidationError):
        return Watched.model_validate_json(runner.receive())
    return Watched()
