"""A code challenge: its rules, and its files in `challenges/NAME/`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from brrrlab.core.errors import UserError
from brrrlab.measurement.results import Device, DeviceKind
from labs.format import provided, task_hooks
from labs.format import ranks as with_ranks
from labs.format.faults import Fault
from labs.format.parsing import python_source
from labs.format.schema import Lab, Step
from labs.format.schema.step import MAX_POINTS, figures_too_early

PUBLIC = ["inputs", "setup_inputs", "rules"]
"""The parts of task.py that run beside submitted code. The reference never does."""
UNTIMED_OPTIONS = "timed devices backward tolerance dtype calls provides rules hints optional".split()
"""The others are judged by timing or by tracing the submission."""
TRACED_OPTIONS = "language max_kernels max_synchronisations max_graph_breaks operators".split()
OLDEST_INTERPRETER = [3, 6]

Level = Literal["correct", "good", "library", "solution"]
LEVEL_NAMES: dict[Level, str] = {
    "correct": "correct",
    "good": "good",
    "library": "near the library",
    "solution": "near the solution",
}
"""From the lowest to the highest. A challenge has only one of the last two."""
MOST_LEVELS = 3
NEAR_THE_SOLUTION = 1.2
"""The most time for the level `solution`, as a multiple of the solution's."""
Points = Annotated[float, Field(gt=0, le=MAX_POINTS / MOST_LEVELS, allow_inf_nan=False)]


class Challenge(Step):
    """Its id is the name of its folder under `challenges/`."""

    kind: ClassVar[str] = "challenge"
    language: Literal["pytorch", "triton", "cuda"] = "pytorch"
    devices: list[DeviceKind] = ["cpu", "cuda"]
    within: float = Field(1.5, ge=1)
    """The most time allowed, as a multiple of the solution's."""
    levels: dict[Level, Points] = {}
    """The points that each level adds. With levels, a correct submission passes, and `within` is for good."""
    within_library: float = Field(1.25, gt=0, allow_inf_nan=False)
    """The most time allowed for the level `library`, as a multiple of the library's."""
    speed_up: float | None = Field(None, gt=1, allow_inf_nan=False)
    """For a starter that is correct but slow. It is timed too, and a pass must be this many times as fast."""
    backward: bool = False
    """`solve` is a forward pass, whose gradients are checked and timed with it."""
    tolerance: float = Field(2e-5, ge=0)
    dtype: str = "float32"
    """Of the results. `input` means that of the first floating-point input, which may follow the card."""
    reference_dtype: Literal["float64", "float32"] = "float64"
    """Of the reference's inputs. Many cards would need minutes for a whole model in float64."""
    calls: int = Field(1, ge=1, le=256)
    max_kernels: int | None = None
    max_synchronisations: int | None = None
    max_graph_breaks: int | None = None
    operators: list[str] = []
    """Operators that must run, such as the custom one that the challenge is about."""
    provides: list[str] = Field([], max_length=4)
    """Paths of the lab's modules that a submission and task.py may import. The page lists them."""
    rules: list[str] = Field([], max_length=8)
    """The task's own rules in plain words, for the page. task.py or a provided module enforces them."""
    diagnosis: bool = False
    """Learners may have their code diagnosed at the timed size, which spends no attempt."""
    log: bool = False
    """Each submission takes its writer's notes, and the page lists them all beside their times."""
    ranks: int | None = Field(None, ge=1, le=with_ranks.MAX_RANKS)
    """`solve` runs in this many processes on the CPU. `within` then limits the bytes that a rank sends."""
    max_collectives: int | None = Field(None, ge=0)
    hints: list[str] = []
    timed: bool = True
    """If not, only results are checked. The grader then traces nothing, so a submission may."""
    traced: bool = True
    """If not, it is timed but neither counted nor profiled. That suits code whose time is not in kernels."""
    optional: bool = False
    """The lab can be finished without it. An assignment may still ask for it."""

    def texts(self) -> list[str]:
        return [self.body, *self.hints]

    def file_faults(self, lab: Lab) -> list[Fault]:
        return faults(lab, self)

    def problems(self, lab: Lab) -> Iterator[str]:
        if self.of:
            yield from figures_too_early([self.body])
        if self.levels and "correct" not in self.levels:
            yield "levels must include correct, as in {correct: 2, good: 1}"
        if "library" in self.levels and "solution" in self.levels:
            yield "levels can have library or solution at the top, and not both"
        if self.speed_up and not self.levels:
            yield "speed_up is what the level correct needs, so give levels too, as in {correct: 2, good: 1}"
        if (self.speed_up or self.diagnosis) and self.language != "pytorch":
            yield "speed_up and diagnosis are only for a challenge whose language is pytorch"
        if self.diagnosis and self.backward:
            yield "diagnosis cannot be used with backward: let solve call backward itself"
        if self.ranks:
            others = self.model_fields_set - {*Step.model_fields, *with_ranks.FOR_CHALLENGES}
            yield from with_ranks.unsuited(others, refused=sorted(others))
            if self.dtype == "input":
                yield "with `ranks`, name the `dtype` itself, such as float32"
        elif self.max_collectives is not None:
            yield "`max_collectives` needs the option `ranks`"
        yield from provided.problems(lab.files, self.provides)
        if not self.traced:
            for name in TRACED_OPTIONS:
                if getattr(self, name) != type(self).model_fields[name].default:
                    yield f"{name} cannot go with `traced: false`, since it is judged from the trace"
        if not self.timed:
            for name, option in type(self).model_fields.items():
                if (
                    name not in (*Step.model_fields, *UNTIMED_OPTIONS)
                    and getattr(self, name) != option.default
                ):
                    yield f"{name} cannot go with `timed: false`, which checks only the result"

    @property
    def has_a_time(self) -> bool:
        """Whether a grade can have one. In Triton's interpreter none does."""
        return self.timed and not self.ranks

    @property
    def ordered_levels(self) -> list[Level]:
        return [level for level in LEVEL_NAMES if level in self.levels]

    def share_at(self, level: Level) -> float:
        """How much of the step's points a level earns, with those below it."""
        ordered = self.ordered_levels
        climbed = ordered[: ordered.index(level) + 1]
        return sum(self.levels[each] for each in climbed) / sum(self.levels[each] for each in ordered)

    def is_interpreted_on(self, device: Device) -> bool:
        """Without a GPU, Triton's interpreter checks the result and the bytes moved."""
        return device.kind == "cpu" and self.suits_the_interpreter_of(device)

    def suits_the_interpreter_of(self, device: Device) -> bool:
        """It gets bfloat16 wrong."""
        can_be = self.language == "triton" and "cpu" in self.devices and self.dtype != "bfloat16"
        version = [int(part) for part in re.findall(r"\d+", device.software.get("triton", ""))]
        return can_be and version >= OLDEST_INTERPRETER

    def why_not_on(self, device: Device) -> str:
        """Why this device cannot judge it, or nothing."""
        if self.is_interpreted_on(device):
            return ""
        if device.kind == "cpu" and (self.language != "pytorch" or "cpu" not in self.devices):
            return f"This challenge needs a CUDA GPU, and the device here is {device.label}."
        if device.kind not in self.devices:
            return f"This challenge needs a CPU, and the device here is {device.label}."
        if self.language == "triton" and "triton" not in device.software:
            return "This challenge needs Triton, which is not installed on the worker."
        return ""


@dataclass(frozen=True)
class Files:
    task: str
    starter: str
    solution: str
    wrong: dict[str, str]
    """By path. Submissions that must not pass."""
    slow: dict[str, str] = field(default_factory=dict)
    """By path. Correct submissions that must not earn all the points."""
    modules: dict[str, str] = field(default_factory=dict)
    """By file name. What the challenge provides."""
    options: Collection[str] = ()
    """The names of those that the challenge sets."""

    @property
    def helpers(self) -> list[str]:
        """What task.py has under a hook's name, but for its own use."""
        return task_hooks.helpers(self.task, self.options)

    @property
    def public_task(self) -> str:
        return python_source.excerpt_of(self.task, sorted(set(PUBLIC) - set(self.helpers)))


def optional_ids(lab: Lab) -> set[str]:
    return {step.id for step in lab.all(Challenge) if step.optional}


def folder(step: Challenge) -> str:
    return f"challenges/{step.id}"


def files(lab: Lab, step: Challenge) -> Files:
    def below(name: str) -> dict[str, str]:
        return {path: text for path, text in lab.files.items() if path.startswith(f"{folder(step)}/{name}/")}

    return Files(
        task=lab.files[f"{folder(step)}/task.py"],
        starter=lab.files[f"{folder(step)}/starter.py"],
        solution=lab.files[f"{folder(step)}/solution.py"],
        wrong=below("wrong"),
        slow=below("slow"),
        modules=provided.sources(lab.files, step.provides),
        options=step.model_fields_set,
    )


def find(lab: Lab, name: str) -> Challenge:
    known = {step.id: step for step in lab.all(Challenge)}
    if name not in known:
        raise UserError(f"{lab.slug} has no challenge {name}. It has: {', '.join(known) or 'none'}.")
    return known[name]


def faults(lab: Lab, step: Challenge) -> list[Fault]:
    paths = [f"{folder(step)}/{name}.py" for name in ("task", "starter", "solution")]
    if absent := [Fault(path, 1, "this file is missing") for path in paths if path not in lab.files]:
        return absent
    defined = python_source.top_level_names(lab.files[paths[0]])
    needed = ["checks", "timed", "inputs", "reference"]
    if not step.has_a_time:
        needed.remove("timed")
    if step.ranks:
        if problem := next(with_ranks.unsuited(defined, with_ranks.NOT_FOR_TASKS), ""):
            return [Fault(paths[0], 1, problem)]
    if "setup_inputs" in defined:
        needed.append("reference_setup")
    if "library" in step.levels:
        needed.append("library")
    return [Fault(paths[0], 1, f"there is no function {name}") for name in needed if name not in defined]
