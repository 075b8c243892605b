"""What `lab check` and `lab record` share: going through labs, and printing their faults."""

import dataclasses
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console
from rich.text import Text

from brrrlab.cli import supervised, terminal
from brrrlab.core.errors import UserError
from brrrlab.measurement.results import Result
from labs.format import check as checks
from labs.format import folders
from labs.format.faults import Fault, LabError
from labs.format.parsing import loader
from labs.format.schema import Lab
from labs.protocol import Kept, Phase

if TYPE_CHECKING:
    from worker.handlers.checks import Checker, Finding
    from worker.pool.cold_points import ColdPoint
    from worker.supervisor import Supervisor


def checker_for(supervisor: "Supervisor", lab: Lab) -> "Checker":
    from worker.handlers.checks import Checker

    return Checker(supervisor, lab)


def follow(lab: Lab, findings: Iterable["Finding"]) -> tuple[list[Fault], dict[str, Result]]:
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


def check_each(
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
            faults += (found := located(folder, found))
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


def located(folder: Path, faults: list[Fault]) -> list[Fault]:
    base = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
    return [dataclasses.replace(fault, file=str(base / fault.file)) for fault in faults]
