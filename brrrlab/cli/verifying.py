"""The part of `lab check` that needs a device."""

import sys
from collections.abc import Collection, Iterator

from brrrlab.cli import measure, terminal
from labs import challenges, fit, params, protocol
from labs import check as checks
from labs.faults import Fault
from labs.protocol import ExperimentJob, Finished
from labs.results import Result
from labs.schema import Challenge, Lab
from worker.supervisor import Supervisor


def faults(
    supervisor: Supervisor, lab: Lab, results: dict[str, Result], small: bool = False
) -> Iterator[Fault]:
    yield from experiment_faults(supervisor, lab, results, small)
    if not small:
        yield from _challenge_faults(supervisor, lab)


def run(
    supervisor: Supervisor, lab: Lab, name: str, given: dict[str, str], small: bool
) -> tuple[Result, str]:
    """The result, and why it is incomplete if it is."""
    values = params.resolve(lab.experiments[name], given, supervisor.device.kind, small)
    fit.require(lab.experiments[name], values, supervisor.device)
    events = terminal.follow(
        supervisor, ExperimentJob(slug=lab.slug, files=lab.files, experiment=name, params=values)
    )
    result, ending = protocol.collect(values, events), events[-1]
    assert result and isinstance(ending, Finished)
    return result, ending.message


def experiment_faults(
    supervisor: Supervisor,
    lab: Lab,
    results: dict[str, Result],
    small: bool = False,
    skip: Collection[str] = (),
) -> Iterator[Fault]:
    """Runs every experiment that the device can, and leaves the complete ones in `results`."""
    for name, experiment in lab.experiments.items():
        if name in skip:
            continue
        if supervisor.device.kind not in experiment.devices:
            print(f"{lab.slug}: {name} does not run on {supervisor.device.label}: skipped.", file=sys.stderr)
            continue
        result, error = run(supervisor, lab, name, {}, small)
        if error:
            yield Fault("lab.md", experiment.line, f"{name} failed: {error}")
            continue
        results[name] = result
        # Claims are about the default sizes.
        yield from (checks.failures if small else checks.result_faults)(lab, name, result)


def _challenge_faults(supervisor: Supervisor, lab: Lab) -> Iterator[Fault]:
    """The solution must pass. The starter, and everything in wrong/, must not."""
    for step in lab.all(Challenge):
        if reason := step.why_not_on(supervisor.device) or supervisor.sandbox.refusal:
            print(f"{lab.slug}: {step.id} is skipped. {reason}", file=sys.stderr)
            continue
        files, folder = challenges.files(lab, step), challenges.folder(step)
        submissions = {f"{folder}/solution.py": files.solution, f"{folder}/starter.py": files.starter}
        for path, source in (submissions | files.wrong).items():
            graded, _ = measure.grade_source(supervisor, lab, step.id, source)
            should_pass = path == f"{folder}/solution.py"
            if graded.status == "unavailable" or (graded.status == "passed") != should_pass:
                wanted = "pass" if should_pass else "fail"
                yield Fault(path, 1, f"this should {wanted}, and is graded {graded.status}: {graded.message}")
