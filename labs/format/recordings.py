"""Results of real runs that ship with a lab, in its `recorded/` folder.

Each card has CARD.json, with the points, and CARD.reports.gz, with their much larger reports. If some
experiment is a pipeline, CARD.timelines.gz has its timelines.
"""

import datetime
import gzip
import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError, model_validator

from brrrlab.core import hashing
from brrrlab.core.data import Data
from brrrlab.core.errors import UserError
from brrrlab.measurement import figures
from brrrlab.measurement.results import Device, DeviceKind, Result
from labs.format import params
from labs.format.faults import Fault, LabError
from labs.format.parsing import python_source
from labs.format.schema import Lab

FORMAT = 1
MAX_REPORT_BYTES = 50 * 2**20


class Recorded(Result):
    fingerprint: str
    recorded_on: datetime.date

    @model_validator(mode="after")
    def _figures_from_reports(self) -> Self:
        """The file leaves out what can be read off the reports."""
        for index, point in enumerate(self.points):
            if index in self.reports:
                self.points[index] = point.with_figures(figures.from_report(self.reports[index]))
        return self


class Recording(Data):
    format: int = FORMAT
    experiments: dict[str, Recorded]


def fingerprint(lab: Lab, name: str, device: Device) -> str:
    """Changes with an experiment's code, formulas or defaults, and not with prose, labels or the engine."""
    return _fingerprint(lab, name, device.kind)


@lru_cache(maxsize=256)
def _fingerprint(lab: Lab, name: str, kind: DeviceKind) -> str:
    experiment = lab.experiments[name]
    formulas = {
        key: [variant.flops, variant.bytes, variant.kernels, variant.only_if, variant.cache, variant.graph]
        for key, variant in experiment.variants.items()
    }
    own = {key: [figure.value, figure.unit] for key, figure in experiment.figures.items()}
    defaults = params.resolve(experiment, {}, kind)
    parts = {
        "code": python_source.fingerprint(lab, name),
        "formulas": formulas,
        "figures": own,
        "at": defaults,
    }
    if experiment.pipeline:
        parts["pipeline"] = [experiment.pipeline, experiment.laps]
    if experiment.outputs:  # Any other experiment keeps the fingerprint that its recordings have.
        made = {key: output.model_dump(exclude={"label"}) for key, output in experiment.outputs.items()}
        parts["outputs"] = [made, {key: figure.output for key, figure in experiment.figures.items()}]
    if experiment.ranks:
        parts["ranks"] = experiment.ranks
    return hashing.digest(parts)


def is_current(lab: Lab, name: str, recorded: Recorded) -> bool:
    return name in lab.experiments and recorded.fingerprint == fingerprint(lab, name, recorded.device)


def card_name(device: Device) -> str:
    """A file name for a device: `h100-80gb-hbm3`."""
    return "-".join(re.findall(r"[a-z0-9]+", device.name.lower().removeprefix("nvidia ")))


def load(folder: Path) -> dict[str, Recording]:
    found = {}
    for path in sorted(folder.glob("recorded/*.json")):
        try:
            raw = json.loads(path.read_bytes())
            if raw["format"] != FORMAT:
                raise UserError(f"format {raw['format']} needs a newer Brrrlab")
            for part in ("reports", "timelines"):
                for name, by_point in _read_packed(path.with_suffix(f".{part}.gz")).items():
                    raw["experiments"][name][part] = by_point
            found[path.stem] = Recording.model_validate(raw)
        except (ValueError, LookupError, TypeError, RecursionError, OSError, EOFError) as error:
            reason = "it is not a recording" if isinstance(error, ValidationError) else error
            message = f"cannot be read ({reason}): make it again with `brrrlab lab record`"
            raise LabError(Fault(f"recorded/{path.name}", getattr(error, "lineno", 1), message)) from None
    return found


def current(folder: Path, lab: Lab, device: Device) -> dict[str, Recorded]:
    """What is on file from this card and still matches the lab. An unreadable file has nothing."""
    try:
        recording = load(folder).get(card_name(device))
    except LabError:
        return {}
    found = recording.experiments if recording else {}
    return {name: recorded for name, recorded in found.items() if is_current(lab, name, recorded)}


def stamp(lab: Lab, name: str, result: Result) -> Recorded:
    return Recorded(
        **dict(result), fingerprint=fingerprint(lab, name, result.device), recorded_on=datetime.date.today()
    )


def save(folder: Path, lab: Lab, results: dict[str, Result]) -> Path:
    """The card's other experiments stay on file, unless they are stale."""
    device = next(iter(results.values())).device
    fresh = {name: stamp(lab, name, result) for name, result in results.items()}
    return write(folder, card_name(device), Recording(experiments=current(folder, lab, device) | fresh))


def write(folder: Path, card: str, recording: Recording) -> Path:
    path = folder / "recorded" / f"{card}.json"
    path.parent.mkdir(exist_ok=True)
    derived = {"__all__": {"points": {"__all__": {"figures": set(figures.FROM_REPORT)}}}}
    data = recording.model_dump(mode="json", exclude={"experiments": derived}, exclude_defaults=True)
    data = _rounded(data | {"format": FORMAT})
    reports = {name: result.pop("reports", {}) for name, result in data["experiments"].items()}
    _write_packed(path.with_suffix(".reports.gz"), reports)
    timelines = {
        name: each.pop("timelines") for name, each in data["experiments"].items() if "timelines" in each
    }
    if timelines:
        _write_packed(path.with_suffix(".timelines.gz"), timelines)
    else:  # An older one would name experiments that are no longer on file.
        path.with_suffix(".timelines.gz").unlink(missing_ok=True)
    path.write_text(json.dumps(data, separators=(",", ":")) + "\n", encoding="utf-8")
    return path


def _rounded(value: Any) -> Any:
    """Digits past the sixth are noise, and would be a third of the file. Counts stay exact."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_rounded(item) for item in value]
    return float(f"{value:.6g}") if isinstance(value, float) and abs(value) < 1 else value


def _write_packed(packed: Path, by_experiment: dict[str, object]) -> None:
    packed.write_bytes(gzip.compress(json.dumps(by_experiment).encode(), mtime=0))


def _read_packed(packed: Path) -> dict[str, object]:
    if not packed.exists():
        return {}
    with gzip.open(packed) as file:
        return dict(json.loads(file.read(MAX_REPORT_BYTES)))
