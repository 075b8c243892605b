"""Results of real runs that ship with a lab, in its `recorded/` folder.

Each card has CARD.json, with the points, and CARD.reports.gz, with their much larger reports.
"""

import datetime
import gzip
import json
import re
from pathlib import Path

from pydantic import ValidationError

from labs import folders, params, python_source
from labs.data import Data
from labs.faults import Fault, LabError
from labs.results import Device, Result
from labs.schema import Lab

FORMAT = 1
MAX_REPORT_BYTES = 50 * 2**20


class Recorded(Result):
    fingerprint: str


class Recording(Data):
    format: int = FORMAT
    recorded_on: datetime.date
    experiments: dict[str, Recorded]


def fingerprint(lab: Lab, name: str, device: Device) -> str:
    """Changes with an experiment's code, formulas or defaults, and not with prose, labels or the engine."""
    experiment = lab.experiments[name]
    formulas = {
        key: [variant.flops, variant.bytes, variant.kernels, variant.only_if]
        for key, variant in experiment.variants.items()
    }
    defaults = params.resolve(experiment, {}, device.kind)
    return folders.digest(
        {"code": python_source.fingerprint(lab, name), "formulas": formulas, "at": defaults}
    )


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
                raise ValueError(f"format {raw['format']} needs a newer Brrrlab")
            for name, reports in _read_reports(path).items():
                raw["experiments"][name]["reports"] = reports
            found[path.stem] = Recording.model_validate(raw)
        except (ValueError, LookupError, TypeError, RecursionError, OSError, EOFError) as error:
            reason = "it is not a recording" if isinstance(error, ValidationError) else error
            message = f"cannot be read ({reason}): make it again with `brrrlab lab record`"
            raise LabError(Fault(f"recorded/{path.name}", getattr(error, "lineno", 1), message)) from None
    return found


def save(folder: Path, lab: Lab, results: dict[str, Result]) -> Path:
    device = next(iter(results.values())).device
    recording = Recording(
        recorded_on=datetime.date.today(),
        experiments={
            name: Recorded(**dict(result), fingerprint=fingerprint(lab, name, device))
            for name, result in results.items()
        },
    )
    path = folder / "recorded" / f"{card_name(device)}.json"
    path.parent.mkdir(exist_ok=True)
    data = recording.model_dump(mode="json")
    reports = {name: result.pop("reports") for name, result in data["experiments"].items()}
    path.with_suffix(".reports.gz").write_bytes(gzip.compress(json.dumps(reports).encode(), mtime=0))
    path.write_text(json.dumps(data, separators=(",", ":")) + "\n", encoding="utf-8")
    return path


def _read_reports(path: Path) -> dict[str, object]:
    packed = path.with_suffix(".reports.gz")
    if not packed.exists():
        return {}
    with gzip.open(packed) as file:
        return dict(json.loads(file.read(MAX_REPORT_BYTES)))
