"""An experiment's declaration: its variants, and the parameters that learners may change."""

import re
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from brrrlab.core.errors import UserError
from brrrlab.core.quantities import units
from brrrlab.measurement.ceilings import CEILINGS
from brrrlab.measurement.figures import CAPTIONS, Caption, pipeline_captions
from brrrlab.measurement.outputs import FILE_NAME
from brrrlab.measurement.results import DeviceKind
from labs.format import ranks as with_ranks
from labs.format.expressions import MATH
from labs.format.schema import kinds
from labs.format.schema.fields import Constant, Expression, Name, Number, Part

MAX_LAPS = 9
NOT_FOR_PIPELINES = ("ceilings", "gauges")
NOT_FOR_VARIANTS = ("flops", "bytes", "kernels", "cache", "graph")
"""Neither a pipeline's nor those on ranks may have these."""


class Param(Part):
    label: str
    default: list[Constant] | Constant
    cpu: list[Constant] | Constant | None = None
    small: list[Constant] | Constant | None = None
    min: Number | None = None
    max: Number | None = None
    choices: list[Constant] = []
    integer: bool = True

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if not self.choices and (self.min is None or self.max is None):
            raise UserError("a parameter needs `min` and `max`, or `choices`")
        return self


class Variant(Part):
    label: str
    flops: Expression | None = None
    bytes: Expression | None = None
    kernels: Expression | None = None
    """The number of kernels it must run, so that a variant called fused is known to be."""
    only_if: Expression | None = None
    otherwise: str = "The lab leaves this point out on this device."
    cache: Literal["cold", "hot"] = "cold"
    graph: bool = False
    """Capture the call in a CUDA graph, and time its replay. A CPU runs it as it is."""


class OwnFigure(Part):
    """Worked out by `value` from the point, or else by a function marked `@EXPERIMENT.figure`."""

    label: str
    unit: str = Field("", max_length=40)
    value: Expression | None = None
    output: Name | None = None
    """The output that its function reads it off."""


class OwnOutput(Part):
    """Made after all timing by a function marked `@EXPERIMENT.output`. In a sweep, at the last point."""

    label: str
    file: str | None = None
    """The name to download it under. Without one, it is shown as text."""
    variants: list[Name] = []
    """By default, all of them."""
    devices: list[DeviceKind] = Field(["cpu", "cuda"], min_length=1)

    @field_validator("file")
    @classmethod
    def _plain_file_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(FILE_NAME, name):
            raise UserError("use a name such as trace.json: up to 60 letters, digits, dots and hyphens")
        return name


class Experiment(Part):
    id: Name
    line: int
    title: str
    variants: dict[Name, Variant] = Field(min_length=1, max_length=8)
    params: dict[Name, Param] = {}
    sweep: Name | None = None
    scale: Literal["log", "linear"] = "log"
    devices: list[DeviceKind] = ["cpu", "cuda"]
    needs_bytes: Expression | None = None
    ceilings: list[str] = ["memory", "fp32"]
    figures: dict[Name, OwnFigure] = Field({}, max_length=12)
    outputs: dict[Name, OwnOutput] = Field({}, max_length=4)
    gauges: Literal["none", "last", "all"] = "none"
    """Which points of each variant read the GPU's gauges, at half a second each. The rest get estimates."""
    resident: bool = False
    """Its results do not depend on what its process ran before, so a runner may be reused for it."""
    pipeline: str | None = None
    """What passes through, in the plural. Each call then runs a whole pipeline, and returns its log."""
    laps: int = 3
    """How often a pipeline is run after its warm-up."""
    ranks: Expression | None = None
    """Its code runs in this many processes, joined by `torch.distributed`, and is counted and not timed."""

    @property
    def kind(self) -> kinds.Kind:
        if self.ranks:
            return kinds.RANKS
        return kinds.pipeline(self.pipeline) if self.pipeline else kinds.CALL

    @property
    def captions(self) -> dict[str, Caption]:
        """Everything that a chart or an expression can ask of one of its points."""
        built_in = self.kind.captions
        common = {name: each for name, each in built_in.items() if name != "first_call" or not self.resident}
        return common | {name: Caption(own.label, own.unit) for name, own in self.figures.items()}

    def variants_with_output(self, name: str) -> list[str]:
        return self.outputs[name].variants or list(self.variants)

    @field_validator("ceilings")
    @classmethod
    def _known_ceilings(cls, names: list[str]) -> list[str]:
        if unknown := set(names) - set(CEILINGS):
            raise UserError(f"unknown ceiling {min(unknown)}; choose from {', '.join(CEILINGS)}")
        return names

    @field_validator("pipeline")
    @classmethod
    def _plural_noun(cls, noun: str) -> str:
        is_words = re.fullmatch(r"[a-z][a-z -]{0,18}[a-z]", noun or "") and noun not in (
            "true",
            "yes",
            "false",
            "no",
        )
        # The throughput's unit is made of it, and "hours/s" or "bytes/s" would be read as something else.
        if (
            not is_words
            or units.read(f"{noun}/s") != units.Unit(1, noun.removesuffix("s"), "s")
            or units.is_physical(noun)
        ):
            raise UserError(
                "name what passes through, in up to 20 small letters: `requests` or `batches`, say"
            )
        return noun

    @model_validator(mode="after")
    def _suits_a_pipeline(self) -> Self:
        if not self.pipeline:
            if "laps" in self.model_fields_set:
                raise UserError("`laps` is only for a pipeline: add `pipeline: requests`, say")
            return self
        if self.laps not in range(1, MAX_LAPS + 1, 2):
            raise UserError(f"`laps` must be odd, so that one lap is the median, and from 1 to {MAX_LAPS}")
        unsuited = self.model_fields_set & set(NOT_FOR_PIPELINES)
        for variant in self.variants.values():
            unsuited |= variant.model_fields_set & set(NOT_FOR_VARIANTS)
        if unsuited:
            raise UserError(f"a pipeline is only timed by its log, so it cannot have `{min(unsuited)}`")
        if "log" in self.params:
            raise UserError("the name log is taken: give the parameter another")
        if clash := set(self.figures) & set(pipeline_captions(self.pipeline)):
            raise UserError(f"the name {min(clash)} is taken: give the figure another")
        return self

    @model_validator(mode="after")
    def _suits_ranks(self) -> Self:
        if not self.ranks:
            return self
        problems = list(with_ranks.unsuited(self.model_fields_set, with_ranks.NOT_FOR_EXPERIMENTS))
        for variant in self.variants.values():
            problems += with_ranks.unsuited(variant.model_fields_set, NOT_FOR_VARIANTS)
        if problems:
            raise UserError(problems[0])
        if self.ranks.isdigit() and not 1 <= int(self.ranks) <= with_ranks.MAX_RANKS:
            raise UserError(f"`ranks` must be from 1 to {with_ranks.MAX_RANKS}")
        if clash := {*self.params, *self.figures} & {*with_ranks.TOOLS, *with_ranks.CAPTIONS}:
            raise UserError(f"with `ranks`, the name {min(clash)} is taken: choose another")
        return self

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.sweep and self.sweep not in self.params:
            raise UserError(f"`sweep` names {self.sweep}, which is not under `params`")
        if clash := set(self.params) & {*self.variants, "device", "variant"}:
            raise UserError(f"the name {min(clash)} is taken: give the parameter another")
        if clash := set(self.figures) & {*CAPTIONS, *MATH, "knee", "verdict", "ceiling", "peak"}:
            raise UserError(f"the name {min(clash)} is taken: give the figure another")
        return self

    @model_validator(mode="after")
    def _outputs_are_consistent(self) -> Self:
        if self.outputs and self.pipeline:
            raise UserError("a pipeline can have no `outputs`")
        for name, output in self.outputs.items():
            if unknown := set(output.variants) - set(self.variants):
                raise UserError(f"the output {name} names {min(unknown)}, which is not under `variants`")
        for name, figure in self.figures.items():
            if figure.output and figure.output not in self.outputs:
                raise UserError(f"the figure {name} names {figure.output}, which is not under `outputs`")
            if figure.output and figure.value:
                raise UserError(f"the figure {name} can have `value` or `output`, and not both")
        return self
