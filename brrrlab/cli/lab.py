"""`brrrlab lab ...`: list, run, check and record labs with no site and no broker, and push one to a site."""

import re
import shutil
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from brrrlab.cli import lab_checking, lab_running, supervised, terminal
from brrrlab.cli.terminal import AsJson, DeviceName
from brrrlab.core.errors import UserError
from labs.format import check as checks
from labs.format import folders, recordings
from labs.format.faults import Fault, LabError
from labs.format.parsing import loader
from labs.format.schema import Lab
from labs.format.steps.challenge import Challenge

if TYPE_CHECKING:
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
        chosen = lab_running.experiments_to_run(lab, experiment, changes or [])
        with supervised.supervising(device) as supervisor:
            runnable = {name for name in chosen if supervisor.device.kind in lab.experiments[name].devices}
            outcomes = {}
            for name, given in chosen.items():
                if runnable and name not in runnable:
                    print(f"{name} does not run on {supervisor.device.label}: skipped.", file=sys.stderr)
                    continue
                outcomes[name] = lab_running.measure(supervisor, lab, name, given, small)
                if outputs:
                    lab_running.save_outputs(outputs / name, outcomes[name][0])
                if not as_json:
                    lab_running.print_result(lab.experiments[name], outcomes[name][0])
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
        checker = lab_checking.checker_for(supervisor(), lab)
        return lab_checking.follow(lab, checker.experiments(small=True) if small else checker.everything())[0]

    def cold_points(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> list["ColdPoint"]:
        return [] if recorded else lab_checking.checker_for(supervisor(), lab).cold_points(small)

    lab_checking.check_each(lab_names, every, device, cold_points, faults_of, as_json)


@app.command()
def record(
    lab_names: LabNames = None,
    every: Every = False,
    missing: Annotated[bool, typer.Option("--missing", help="Only absent or stale experiments.")] = False,
    device: DeviceName = None,
) -> None:
    """Do what `check` does, and save each experiment that completes in its lab's folder."""

    def faults_of(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> Iterable[Fault]:
        checker = lab_checking.checker_for(supervisor(), lab)
        kept = recordings.current(folder, lab, supervisor().device)
        faults, results = lab_checking.follow(
            lab, checker.experiments(skip=kept) if missing else checker.everything()
        )
        if results:
            print(f"Recorded {recordings.save(folder, lab, results)}")
        return faults

    def cold_points(folder: Path, lab: Lab, supervisor: Callable[[], "Supervisor"]) -> list["ColdPoint"]:
        kept = recordings.current(folder, lab, supervisor().device) if missing else ()
        return lab_checking.checker_for(supervisor(), lab).cold_points(skip=kept)

    lab_checking.check_each(lab_names, every, device, cold_points, faults_of)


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
            raise LabError(*lab_checking.located(folder, list(error.faults))) from None
        for note in outcome.notes:
            print(terminal.strip_control_characters(note), file=sys.stderr)
        if outcome.state != "published":
            raise UserError("\n".join([*outcome.faults, f"{name} was not published."]))
    print(f"{name} is published as version {outcome.version}.")
