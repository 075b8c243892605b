"""Turns a lab's files into a Lab, or into faults with file and line. Runs none of the lab's Python."""

from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from brrrlab.core import hashing
from labs.format import expressions, folders, pictures
from labs.format.faults import Fault, LabError
from labs.format.parsing import document, references
from labs.format.parsing.document import FILE, Block
from labs.format.parsing.step_kinds import STEP_KINDS
from labs.format.schema import FORMAT, Experiment, Header, Lab, Prose, Step

M = TypeVar("M", bound=BaseModel)


def load(folder: Path) -> Lab:
    return remembered(folder.name, folders.read(folder))


def installed() -> list[Lab]:
    """In the order of the course."""
    labs = (load(folder) for folder in folders.installed().values())
    return sorted(labs, key=lambda lab: lab.header.order)


def remembered(slug: str, files: dict[str, str]) -> Lab:
    """For a process that meets the same labs job after job: parsing one takes some 50 ms."""
    return _remembered(slug, tuple(files.items()))


@lru_cache(maxsize=64)
def _remembered(slug: str, files: tuple[tuple[str, str], ...]) -> Lab:
    return parse(slug, dict(files))


def parse(slug: str, files: dict[str, str]) -> Lab:
    if FILE not in files:
        raise LabError(Fault(FILE, 1, "this file is missing"))
    front, raw_blocks = document.split(files[FILE])
    if (version := front.options.get("format")) != str(FORMAT):
        problem = f"format {version} needs a newer Brrrlab" if version else f"add `format: {FORMAT}`"
        raise LabError(Fault(FILE, front.line_of(("format",)), problem))
    header = _build(Header, front)

    experiments: dict[str, Experiment] = {}
    blocks: list[Prose | Step] = []
    faults: list[Fault] = []
    for raw in raw_blocks:
        try:
            if raw.kind == "prose":
                blocks.append(Prose(line=raw.line, body=raw.body))
            elif raw.kind != "experiment":
                blocks.append(_step(raw))
            elif raw.id in experiments:
                faults.append(Fault(FILE, raw.line, f"there is already an experiment called {raw.id}"))
            else:
                experiments[raw.id] = _build(Experiment, raw, id=raw.id, line=raw.line)
        except LabError as error:
            faults += error.faults
    if faults:
        raise LabError(*faults)

    for index, block in enumerate(blocks):
        if isinstance(block, Step):
            blocks[index] = block.model_copy(update={"of": block.find_experiment(experiments)})
    files = {
        name: pictures.shared(text) if pictures.is_picture(name) else text for name, text in files.items()
    }
    lab = Lab(slug, header, experiments, blocks, files, hashing.digest(files))
    if faults := references.faults(lab):
        raise LabError(*faults)
    return lab


def _step(raw: Block) -> Step:
    if raw.kind not in STEP_KINDS:
        kinds = ", ".join(["experiment", *STEP_KINDS])
        raise LabError(Fault(FILE, raw.line, f"unknown block {raw.kind}; choose from {kinds}"))
    step = _build(STEP_KINDS[raw.kind], raw, id=raw.id, line=raw.line, body=raw.body)
    try:
        for source in step.sources():
            expressions.parse(source)
    except expressions.ExpressionError as error:
        raise LabError(Fault(FILE, raw.line, str(error))) from None
    return step


def _build(model: type[M], raw: Block, **known: Any) -> M:
    try:
        return model.model_validate(raw.options | known)
    except ValidationError as invalid:
        faults: dict[object, Fault] = {}
        for error in invalid.errors():
            place = error["loc"]
            message = {
                "missing": "this option is required",
                "extra_forbidden": "there is no such option",
                "string_pattern_mismatch": "use a short name of lower-case letters, digits and underscores",
            }.get(error["type"], error["msg"].removeprefix("Value error, "))
            name = ".".join(map(str, place))
            line = raw.line_of(place)
            faults.setdefault((line, place[:3]), Fault(FILE, line, f"{name}: {message}" if name else message))
        raise LabError(*faults.values()) from None
