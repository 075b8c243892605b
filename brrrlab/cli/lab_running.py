"""The parts of `lab run`: choosing experiments, measuring one, and printing or saving its result."""

from pathlib import Path
from typing import TYPE_CHECKING

from brrrlab.cli import supervised, terminal
from brrrlab.core.errors import UserError
from brrrlab.core.quantities import show
from brrrlab.measurement import figures, pipeline_notes
from brrrlab.measurement.results import Result
from labs import protocol
from labs.format import params
from labs.format.schema import Experiment, Lab
from labs.protocol import Finished

if TYPE_CHECKING:
    from worker.supervisor import Supervisor


def measure(
    supervisor: "Supervisor", lab: Lab, name: str, given: dict[str, str], small: bool
) -> tuple[Result, str]:
    """The result, and why it is incomplete if it is."""
    from worker.handlers.checks import experiment_job

    job = experiment_job(supervisor, lab, name, given, small)
    events = supervised.follow(supervisor, job)
    result, ending = protocol.collect(job.params, events), events[-1]
    assert result and isinstance(ending, Finished)
    return result, ending.message


def experiments_to_run(lab: Lab, wanted: str | None, changes: list[str]) -> dict[str, dict[str, str]]:
    """The experiments to run, each with the changes that apply to it, refused now if they are wrong."""
    if wanted and wanted not in lab.experiments:
        raise UserError(f"{lab.slug} has no experiment {wanted}. It has: {', '.join(lab.experiments)}.")
    if malformed := [change for change in changes if not change.partition("=")[2].strip()]:
        raise UserError(f"--set {malformed[0]} has no value. Write it as name=value.")
    given = {name.strip(): value for name, _, value in (change.partition("=") for change in changes)}
    experiments = [lab.experiments[name] for name in ([wanted] if wanted else lab.experiments)]
    known = {name for experiment in experiments for name in experiment.params}
    chosen = {}
    for experiment in experiments:
        own = {name: value for name, value in given.items() if name in experiment.params or name not in known}
        params.resolve(experiment, own, "cuda")
        chosen[experiment.id] = own
    return chosen


def save_outputs(folder: Path, result: Result) -> None:
    for output in result.outputs:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / output.download_name).write_bytes(output.content)
        except OSError as error:
            raise UserError(f"The outputs cannot be saved in {folder}: {error.strerror}.") from None


def print_result(experiment: Experiment, result: Result) -> None:
    names = [*experiment.kind.columns, *experiment.figures]
    sweep = [experiment.sweep] if experiment.sweep else []
    fixed = [f"{name} = {params.write(value)}" for name, value in result.params.items() if name not in sweep]
    title = ", ".join(
        [experiment.title, *fixed, result.device.label, f"torch {result.device.software['torch']}"]
    )
    rows = (
        [
            point.variant,
            *(point.params[name] for name in sweep),
            *(show(each.value, each.unit) if each else "" for each in map(figures.of(point).get, names)),
            point.pipeline.items if point.pipeline else point.ranks or point.verdict or "",
        ]
        for point in result.points
    )
    labels = [experiment.captions[name].label for name in names]
    terminal.print_table(title, ["Variant", *sweep, *labels, experiment.kind.last_heading], rows)
    for note in dict.fromkeys(note for point in result.points for note in pipeline_notes.caveats(point)):
        print(terminal.strip_control_characters(note))
    for reason in dict.fromkeys(f"{gap.variant}: {gap.reason}" for gap in result.gaps if not gap.failed):
        print(reason)
