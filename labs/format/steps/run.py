"""The step that runs an experiment and draws its charts."""

from collections.abc import Collection, Iterator
from typing import ClassVar, Literal

from pydantic import Field

from brrrlab.measurement.report import Verdict, View
from brrrlab.measurement.results import Result
from labs.format import ranks
from labs.format.schema import Experiment, Lab, Step, kinds
from labs.format.schema.fields import Name
from labs.format.schema.step import figures_too_early


class Run(Step):
    """Its id is the experiment's name."""

    kind: ClassVar[str] = "run"
    charts: list[str] = Field(kinds.CALL.charts, min_length=1, max_length=6)
    """Each is a figure's name, or several with the same unit joined by `&`."""
    values: Literal["log", "linear"] | None = None
    """How the value axis starts. By default, logarithmic for a sweep and linear for bars."""
    view: View | Literal["pipeline"] | None = None
    """An instrument to open as soon as there is a verdict."""
    view_of: Name | None = None
    """The variant to open it on. By default, the first."""
    verdicts: dict[Name, Verdict | list[Verdict]] = {}
    """For a variant, what the lab teaches that it waits for on a GPU. A sweep may pass through several."""

    @property
    def chart_parts(self) -> list[list[str]]:
        return _parts(self.charts)

    def chart_parts_for(self, experiment: Experiment) -> list[list[str]]:
        return self.chart_parts if "charts" in self.model_fields_set else _parts(experiment.kind.charts)

    def find_experiment(self, known: Collection[str]) -> str:
        return self.id

    def problems(self, lab: Lab) -> Iterator[str]:
        yield from figures_too_early([self.body])
        experiment = lab.experiments[self.id]
        captions = experiment.captions
        for parts in self.chart_parts_for(experiment):
            if unknown := set(parts) - set(captions):
                yield f"unknown chart {min(unknown)}; choose from {', '.join(captions)}"
            elif len({captions[name].unit for name in parts}) > 1:
                yield f"{' and '.join(parts)} have different units, so they cannot share a chart"
        if experiment.pipeline and (self.verdicts or self.view not in (None, "pipeline")):
            yield "a pipeline has no verdict: leave out `verdicts`, and use `view: pipeline` or none"
        if experiment.ranks:
            yield from ranks.unsuited(self.model_fields_set, ("verdicts", "view", "view_of"))
        if self.view == "pipeline" and not experiment.pipeline:
            yield f"view: pipeline needs the option `pipeline` on the experiment {experiment.id}"
        if self.view_of and self.view_of not in experiment.variants:
            yield f"view_of: {experiment.id} has no variant {self.view_of}"
        if unknown := set(self.verdicts) - set(experiment.variants):
            yield f"verdicts: {experiment.id} has no variant {min(unknown)}"

    def result_problems(self, lab: Lab, experiment: str, result: Result) -> Iterator[str]:
        """A student sees each point's verdict under the chart, so it must not contradict the lesson."""
        if experiment != self.id or result.device.kind != "cuda":
            return
        sweep = lab.experiments[experiment].sweep
        for point in result.points:
            taught = self.verdicts.get(point.variant, [])
            taught = [taught] if isinstance(taught, str) else taught
            # Between two regimes, a point may be in both.
            allowed = [*taught, "mixed"] if len(taught) > 1 else taught
            if taught and point.verdict and point.verdict not in allowed:
                place = f" at {sweep} = {point.params[sweep]}" if sweep else ""
                lesson = " or ".join(taught)
                yield f"{point.variant} has the verdict {point.verdict}{place}, and the lab teaches {lesson}"


def _parts(charts: list[str]) -> list[list[str]]:
    return [[name.strip() for name in chart.split("&")] for chart in charts]
