"""`brrrlab lab ...`: list, run, check and record labs with no site and no broker, and push one to a site."""

import dataclasses
import re
import shutil
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.text import Text

from brrrlab.cli import supervised, terminal
from brrrlab.cli.terminal import AsJson, DeviceName
from brrrlab.core.errors import UserError
from brrrlab.core.quantities import show
from brrrlab.measurement import figures, pipeline_notes
from brrrlab.measurement.results import Result
from labs import protocol
from labs.format import check as checks
from labs.format import folders, params, recordings
from labs.format.faults import Fault, LabError
from labs.format.parsing import loader
from labs.format.schema import Experiment, Lab
from labs.format.steps.challenge import Challenge
from labs.protocol import Finished, Kept, Phase

if TYPE_CHECKING:
    from worker.handlers.checks import Checker, Finding
    from worker.pool.cold_points import ColdPoint
    from worker.supervisor import Supervisor

app = typer.Typer(help="List, run, check, record and push labs.", no_args_is_help=True)
LabName = Annotated[str, typer.Argument(metavar="LAB", help="A lab's slug, or its folder.")]
LabNames = Annotated[list[str] | None, typer.Argument(metavar="LAB...", help="Slugs or folders.")]
Every = Annotated[bool, typer.Option("--all", help="Every built-in lab.")]
Small = Annotated[bool, typer.Option("--small", help="Use each parameter's small value: a quick trial.")]
UNCOUNTED = {"flops": None, "bytes": None}


@app.command("list")
def list_labs(as_json: AsJson = False) -> None:
    """List the built-in labs, in the order of the course."""
    with terminal.plain_errors():
        labs = loader.installed()
    rows = [
        {"slug": lab.slug, "title": lab.header.title, "experiments": list(lab.experiments)} for lab in labs
    ]
    if as_json:
        terminal.print_json(rows)
    else:
        cells = ([lab.slug, lab.header.title, ", ".join(lab.experiments)] for lab in labs)
        terminal.print_table("Labs", ["Slug", "Title", "Experiments"], cells, text_columns=3)


@app.command()
def run(
    lab_name: LabName,
    experiment: Annotated[str | None, typer.Argument(help="Default: all that the device can run.")] = None,
    changes: Annotated[list[str] | None, typer.Option("--set", help="name=value, or name=1,2,4.")] = None,
    small: Small = False,
    device: DeviceName = None,
    as_json: AsJson = False,
    outputs: Annotated[Path | None, typer.Option(metavar="DIR", help="Save the tools' outputs here.")] = None,
) -> None:
    """Measure a lab's experiments and print the points."""
    with terminal.plain_errors():
        lab = loader.load(folders.find(lab_name))
        chosen = _chosen(lab, experiment, changes or [])
        with supervised.supervising(device) as supervisor:
            runnable = {name for name in chosen if supervisor.device.kind in lab.experiments[name].devices}
            outcomes = {}
            for name, given in chosen.items():
                if runnable and name not in runnable:
                    print(f"{name} does not run on {supervisor.device.label}: skipped.", file=sys.stderr)
                    continue
                outcomes[name] = _measure(supervisor, lab, name, given, small)
                if outputs:
                    _save_outputs(outputs / name, outcomes[name][0])
                if not as_json:
                    _print_result(lab.experiments[name], outcomes[name][0])
            measured_on = supervisor.device
        errors = [f"{name}: {error}" for name, (_, error) in outcomes.items() if error]
        if as_json:
            points = [
                {
                    "experiment": name,
                    **point.model_dump(),
                    **({} if lab.experiments[name].kind.is_diagnosed else UNCOUNTED),
                }
                for name, (result, _) in outcomes.items()
                for point in result.points
            ]
            details = measured_on.model_dump()
            terminal.print_json(
                {"device": measured_on.label, "details": details, "points": points, "errors": errors}
            )
        if errors:
            raise UserError("\n".join(errors))


@app.command()
def check(
    lab_names: LabNames = None,
    every: Every = False,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Check the recordings; measure nothing.")
    ] = False,
    small: Small = False,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Check labs: files, questions, challenges, and claims against a fresh run. Exits 1 on a fault."""

    def faults_of(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> Iterable[Fault]:
        if recorded:
            return checks.recording_faults(lab, recordings.load(folder))
        if not (lab.experiments or lab.all(Challenge)):
            return []
        checker = _checker(supervisor(), lab)
        return _follow(lab, checker.experiments(small=True) if small else checker.everything())[0]

    def cold_points(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> list["ColdPoint"]:
        return [] if recorded else _checker(supervisor(), lab).cold_points(small)

    _check_each(lab_names, every, device, cold_points, faults_of, as_json)


@app.command()
def record(
    lab_names: LabNames = None,
    every: Every = False,
    missing: Annotated[bool, typer.Option("--missing", help="Only absent or stale experiments.")] = False,
    device: DeviceName = None,
) -> None:
    """Do what `check` does, and save each experiment that completes in its lab's folder."""

    def faults_of(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> Iterable[Fault]:
        checker = _checker(supervisor(), lab)
        kept = recordings.current(folder, lab, supervisor().device)
        faults, results = _follow(lab, checker.experiments(skip=kept) if missing else checker.everything())
        if results:
            print(f"Recorded {recordings.save(folder, lab, results)}")
        return faults

    def cold_points(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> list["ColdPoint"]:
        kept = recordings.current(folder, lab, supervisor().device) if missing else ()
        return _checker(supervisor(), lab).cold_points(skip=kept)

    _check_each(lab_names, every, device, cold_points, faults_of)


@app.command()
def new(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that does not exist yet.")],
) -> None:
    """Start a lab from the template."""
    with terminal.plain_errors():
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} is not empty. Choose a new folder.")
        shutil.copytree(folders.TEMPLATE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*"))
    print(f"Edit {folder / 'lab.md'}, then run: brrrlab lab check {folder}")


@app.command()
def push(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A lab's folder.")],
    to: Annotated[str, typer.Option("--to", metavar="URL", help="The site's address.")],
    name: Annotated[str | None, typer.Option("--name", help="Its name there. Default: the folder's.")] = None,
) -> None:
    """Have a site check a lab and publish it, with the token in BRRRLAB_TOKEN. Exits 1 on a fault."""
    from brrrlab.cli import pushing

    with terminal.plain_errors():
        folder = folder.resolve()
        if not (folder / "lab.md").is_file():
            raise UserError(f"There is no lab.md in {folder}.")
        name = name or folder.name
        if not re.fullmatch(folders.NAME_ON_A_SITE, name):
            raise UserError(
                f"{name} cannot be a lab's name. Give --name up to 50 small letters, digits and hyphens, "
                "starting with a letter."
            )
        try:
            outcome = pushing.push(folder, name, to)
        except LabError as error:
            raise LabError(*_located(folder, list(error.faults))) from None
        for note in outcome.notes:
            print(terminal.strip_control_characters(note), file=sys.stderr)
        if outcome.state != "published":
            raise UserError("\n".join([*outcome.faults, f"{name} was not published."]))
    print(f"{name} is published as version {outcome.version}.")


def _checker(supervisor: "Supervisor", lab: Lab) -> "Checker":
    from worker.handlers.checks import Checker

    return Checker(supervisor, lab)


def _follow(lab: Lab, findings: Iterable["Finding"]) -> tuple[list[Fault], dict[str, Result]]:
    from worker.handlers.checks import Skipped

    faults, results = [], {}
    with Console(stderr=True).status("Starting") as status:
        for finding in findings:
            if isinstance(finding, Phase):
                status.update(Text(finding.text))
            elif isinstance(finding, Skipped):
                print(f"{lab.slug}: {finding.reason}", file=sys.stderr)
            elif isinstance(finding, Kept):
                results[finding.experiment] = finding.result
            else:
                faults.append(finding)
    return faults, results


def _measure(
    supervisor: "Supervisor", lab: Lab, name: str, given: dict[str, str], small: bool
) -> tuple[Result, str]:
    """The result, and why it is incomplete if it is."""
    from worker.handlers.checks import experiment_job

    job = experiment_job(supervisor, lab, name, given, small)
    events = supervised.follow(supervisor, job)
    result, ending = protocol.collect(job.params, events), events[-1]
    assert result and isinstance(ending, Finished)
    return result, ending.message


def _check_each(
    lab_names: list[str] | None,
    every: bool,
    device: str | None,
    cold_points: Callable[[Path, Lab, Callable[[], "Supervisor"]], list["ColdPoint"]],
    faults_of: Callable[[Path, Lab, Callable[[], "Supervisor"]], Iterable[Fault]],
    as_json: bool = False,
) -> None:
    faults: list[Fault] = []
    with terminal.plain_errors(), ExitStack() as stack:
        supervisor = cache(lambda: stack.enter_context(supervised.supervising(device)))
        read = [(folder, *_read(folder)) for folder in _folders(lab_names, every)]

        # One experiment has too few points to keep every core busy, so all labs are compiled together.
        cold: list[ColdPoint] = []
        for folder, lab, _ in reversed(read):  # The course's last labs have the models that take longest.
            if lab and lab.experiments:
                with suppress(LabError):  # It is raised again below.
                    cold += cold_points(folder, lab, supervisor)
        if cold:
            supervised.compile_points(supervisor(), cold)

        for folder, lab, found in read:
            try:
                found = list(faults_of(folder, lab, supervisor)) if lab else found
            except LabError as error:
                found = list(error.faults)
            faults += (found := _located(folder, found))
            if not as_json:
                print("\n".join(map(str, found)) or f"{folder.name}: no faults")
    if as_json:
        terminal.print_json({"faults": [dataclasses.asdict(fault) for fault in faults]})
    raise typer.Exit(1 if faults else 0)


def _read(folder: Path) -> tuple[Lab | None, list[Fault]]:
    """The lab, or else the faults that show without measuring."""
    try:
        lab = loader.load(folder)
        faults = folders.bitmaps_left_out(folder, lab.files) or list(checks.text_faults(lab))
    except LabError as error:
        return None, list(error.faults)
    return (None, faults) if faults else (lab, [])


def _folders(names: list[str] | None, every: bool) -> list[Path]:
    if not (names or every):
        raise UserError("Name a lab, or pass --all.")
    return [*(folders.installed().values() if every else []), *map(folders.find, names or [])]


def _located(folder: Path, faults: list[Fault]) -> list[Fault]:
    base = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return [dataclasses.replace(fault, file=str(base / fault.file)) for fault in faults]


def _chosen(lab: Lab, wanted: str | None, changes: list[str]) -> dict[str, dict[str, str]]:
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


def _save_outputs(folder: Path, result: Result) -> None:
    for output in result.outputs:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / output.download_name).write_bytes(output.content)
        except OSError as error:
            raise UserError(f"The outputs cannot be saved in {folder}: {error.strerror}.") from None


def _print_result(experiment: Experiment, result: Result) -> None:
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
