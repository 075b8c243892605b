"""The part of checking a lab that needs a device: claims against a fresh run, and challenges."""

import contextlib
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from dataclasses import dataclass, replace

from brrrlab.core.errors import UserError
from brrrlab.measurement.results import Device, Result
from labs import protocol
from labs.format import changes, check, fit, params, tracebacks
from labs.format.faults import Fault
from labs.format.parsing import loader
from labs.format.schema import Lab
from labs.format.steps import challenge
from labs.format.steps.challenge import Challenge
from labs.protocol import Checked, CheckJob, Event, ExperimentJob, Finished, Graded, GradeJob, Kept, Phase
from worker.disturbance import Disturbed
from worker.handlers.base import JobContext
from worker.launcher import Launcher
from worker.pool.cold_points import ColdPoint
from worker.runners.stopping import Cancelled, Stopped

MOST_TAKES = 3
STILL_DISTURBED = (
    f"Other programs were using the CPU in each of {MOST_TAKES} runs: check again when the machine is quiet."
)
STILL_CROWDED = (
    f"In each of {MOST_TAKES} runs, the pipeline waited for CPU cores. "
    "Unless its own workers take them, check again when the machine is quiet."
)


@dataclass(frozen=True)
class Skipped:
    reason: str


class Ungraded(Fault):
    """A submission that other programs kept from being graded. The lab may well be sound."""


Finding = Phase | Kept | Skipped | Fault


@dataclass
class Checker:
    supervisor: Launcher
    lab: Lab
    trusted: bool = True
    cancelled: Callable[[], bool] = lambda: False
    passed: Collection[str] = ()
    """The keys of the parts that have passed a check as they are."""

    def everything(self) -> Iterator[Finding]:
        yield from self.experiments()
        yield from self.challenges()

    def cold_points(self, small: bool = False, skip: Collection[str] = ()) -> list[ColdPoint]:
        """What `experiments` would have to compile. Only a trusted lab's may be compiled beforehand."""
        points: list[ColdPoint] = []
        for name in self.lab.experiments:
            if self.trusted and name not in skip:
                with contextlib.suppress(params.ParamError):  # The check itself reports that.
                    job = experiment_job(self.supervisor, self.lab, name, {}, small)
                    points += self.supervisor.cold_points(job)
        return points

    def experiments(self, small: bool = False, skip: Collection[str] = ()) -> Iterator[Finding]:
        lab, device = self.lab, self.supervisor.device
        for name, experiment in lab.experiments.items():
            if name in skip or not changes.needs_measuring(lab, name, self.passed):
                continue
            if device.kind not in experiment.devices:
                yield Skipped(f"{name} does not run on {device.label}.")
                continue
            try:
                job = experiment_job(self.supervisor, lab, name, {}, small)
            except params.ParamError as error:
                yield Fault("lab.md", experiment.line, f"{name} failed: {error}")
                continue
            yield from self._experiment(job, small)

    def _experiment(self, job: ExperimentJob, small: bool) -> Iterator[Finding]:
        """A claim that fails while other programs take the CPU proves nothing, so the run is taken again."""
        lab, name = self.lab, job.experiment
        for _ in range(MOST_TAKES):
            events, ending = yield from self._run(job, name)
            result = protocol.collect(job.params, events)
            if ending.state != "done" or result is None:
                yield self._failure(name, result, ending.message)
                return
            misses: list[Fault] = []
            if not small:  # Claims are about the default sizes.
                for step in changes.changed_steps(lab, name, self.passed):
                    misses += check.measured_faults(lab, step, name, result)
            disturbed = any(point.disturbed for point in result.points)
            if not (misses and disturbed):
                break
        assert result
        yield Kept(experiment=name, result=result)
        yield from check.failures(lab, name, result)
        cause = STILL_CROWDED if lab.experiments[name].pipeline else STILL_DISTURBED
        for fault in misses:
            yield replace(fault, message=f"{fault.message} {cause}") if disturbed else fault

    def _failure(self, name: str, result: Result | None, message: str) -> Fault:
        """Why an experiment did not finish, at the line of Python that is to blame if one is."""
        if result and any(gap.failed for gap in result.gaps):
            return next(check.failures(self.lab, name, result))
        place = tracebacks.place_in(message, self.lab.files) or ("lab.md", self.lab.experiments[name].line)
        return Fault(*place, f"{name} failed: {message}")

    def challenges(self) -> Iterator[Finding]:
        """The solution must pass. The starter and wrong/ must not, and slow/ must fall short."""
        lab = self.lab
        for step in lab.all(Challenge):
            if changes.challenge_key(lab, step) in self.passed:
                continue
            if reason := step.why_not_on(self.supervisor.device) or self.supervisor.sandbox.refusal:
                yield Skipped(f"{step.id} is skipped. {reason}")
                continue
            files, folder = challenge.files(lab, step), challenge.folder(step)
            for path, source in submissions(lab, step, self.supervisor.device).items():
                job = GradeJob(
                    slug=lab.slug, files=lab.files, challenge=step.id, source=source, traces_task=True
                )
                events, ending = yield from self._run(job, path)
                graded = protocol.grade_in([*events, ending])
                if ending.disturbed:
                    yield Ungraded(path, 1, f"{ending.message} Check again when the machine is quiet.")
                elif wanted := unmet(step, path, graded):
                    ran = {path: source, f"{folder}/task.py": files.task}
                    place = tracebacks.place_in(graded.message, ran) or (path, 1)
                    said = f"should {wanted}, and is graded {graded.status}: {graded.message}"
                    yield Fault(*place, f"this {said}" if place[0] == path else f"{path} {said}")
                    if graded.status in (
                        "unavailable",
                        "error",
                    ):  # Every other file is judged with this code.
                        break

    def _run(
        self, job: ExperimentJob | GradeJob, name: str
    ) -> Generator[Phase, None, tuple[list[Event], Finished]]:
        yield Phase(text=f"Checking {name}"[:200])
        *events, ending = self.supervisor.run(job, self.cancelled, self.trusted)
        assert isinstance(ending, Finished)
        if ending.state == "cancelled":
            raise Cancelled
        return events, ending


def submissions(lab: Lab, step: Challenge, device: Device) -> dict[str, str]:
    """The files of a challenge that are graded to check it, by path. The interpreter judges no speed."""
    files, folder = challenge.files(lab, step), challenge.folder(step)
    found = {f"{folder}/solution.py": files.solution, f"{folder}/starter.py": files.starter} | files.wrong
    return found if step.is_interpreted_on(device) else found | files.slow


def unmet(step: Challenge, path: str, graded: Graded) -> str:
    """What one of a challenge's files should have done, if its grade shows that it did not."""
    name = path.removeprefix(f"{challenge.folder(step)}/")
    passed = graded.status == "passed"
    if name == "solution.py":
        if graded.level == "correct" and "good" in graded.limits_s:
            return "reach the level good"
        return "" if passed else "pass"
    if name.startswith("slow/"):
        is_slow = graded.status == "too_slow" or (passed and graded.share < 1)
        return "" if is_slow else "be correct but slow"
    return "fail" if passed or graded.status == "unavailable" else ""


def experiment_job(
    supervisor: Launcher, lab: Lab, name: str, given: Mapping[str, str], small: bool
) -> ExperimentJob:
    values = params.resolve(lab.experiments[name], given, supervisor.device.kind, small)
    fit.require(lab.experiments[name], values, supervisor.device)
    return ExperimentJob(slug=lab.slug, files=lab.files, experiment=name, params=values)


def run(supervisor: Launcher, job: CheckJob, cancelled: Callable[[], bool], trusted: bool) -> Iterator[Event]:
    """A whole check as one job's events."""
    return supervisor.run(job, cancelled, trusted)


def handle(job: CheckJob, context: JobContext) -> Iterator[Event]:
    faults: list[Fault] = []
    skipped = []
    try:
        lab = loader.parse(job.slug, job.files)
        checker = Checker(context.launcher, lab, context.trusted, context.cancelled, set(job.passed))
        for finding in checker.everything():
            if isinstance(finding, Fault):
                faults.append(finding)
            elif isinstance(finding, Skipped):
                skipped.append(finding.reason)
            else:
                yield finding
    except UserError as error:
        raise Stopped(str(error)[:3000]) from None
    if faults and all(isinstance(fault, Ungraded) for fault in faults):
        raise Disturbed(str(faults[0]))
    yield Checked(faults=faults, skipped=skipped)


HANDLERS = {CheckJob: handle}
