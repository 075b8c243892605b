"""A mystery: a slow program to diagnose and cure.

Its answers are read off the measurement, so that they are true of the learner's card.
"""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from pydantic import Field

from brrrlab.measurement.report import Bottleneck, Report
from brrrlab.measurement.results import Result
from labs.format import expressions, prose
from labs.format.expressions import ExpressionError, names
from labs.format.expressions.scope import Scope
from labs.format.schema import Lab, Step
from labs.format.schema.fields import Name, Part
from labs.format.steps.drawing import pick
from labs.format.steps.run import Run

NEARLY_THE_BEST = 0.85
"""A cure with this share of the best one's speed-up is a right answer too."""
WORTH_DOING = 1.4
"""The least speed-up that an author's intended cure must give."""


class Case(Part):
    """An experiment whose first variant is the patient, and whose others are the cures on offer."""

    experiment: Name
    waits_for: Bottleneck
    cure: Name
    then: Bottleneck
    story: str


class Mystery(Step):
    kind: ClassVar[str] = "mystery"
    pool: list[Case] = Field(min_length=1, max_length=40)
    example: Name | None = None
    """The experiment of a case that anybody may read through, and that is therefore given to nobody."""

    def secret_experiments(self) -> set[str]:
        return {case.experiment for case in self.pool}

    def problems(self, lab: Lab) -> Iterator[str]:
        cases = {case.experiment for case in self.pool}
        if self.example and (self.example not in cases or len(cases) == 1):
            yield "`example` must name the experiment of one case in `pool`, and leave another to be drawn"
        for case in self.pool:
            experiment = lab.experiments.get(case.experiment)
            if experiment is None:
                yield f"there is no experiment called {case.experiment}"
            elif experiment.params or lab.all(Run, of=experiment.id):
                yield f"{experiment.id} is a mystery, so it can have no parameters and no run step"
            elif not experiment.kind.is_diagnosed:
                yield f"{experiment.id} {experiment.kind.why_no_verdict}, so it cannot be a mystery"
            elif case.cure not in list(experiment.variants)[1:]:
                yield f"cure: {case.cure} is not one of the variants of {experiment.id} after the first"
            else:
                sources = expressions.placeholders_in(case.story)
                yield from names.unknown(sources, names.of_result(experiment), names.functions(lab))

    def result_problems(self, lab: Lab, experiment: str, result: Result) -> Iterator[str]:
        for case in self.pool:
            if case.experiment == experiment and (found := problem(lab, case, result)):
                yield found


def draw(step: Mystery, learner: str) -> Case:
    unseen = [case for case in step.pool if case.experiment != step.example]
    return pick(unseen, f"{learner}/{step.id}")


def patient(lab: Lab, case: Case) -> str:
    return next(iter(lab.experiments[case.experiment].variants))


def report_of(result: Result, variant: str) -> Report | None:
    for index, report in result.reports.items():
        if result.points[index].variant == variant:
            return report
    return None


def bottlenecks(report: Report) -> Sequence[str]:
    """The verdict. Where no one cause stands out, either of the two largest is a fair answer."""
    if report.verdict != "mixed":
        return [report.verdict]
    ranked = sorted(report.split_s, key=lambda regime: -report.split_s[regime])
    return [regime for regime in ranked if regime != "unexplained"][:2]


def speed_ups(result: Result) -> dict[str, float]:
    first, *cures = result.points
    return {point.variant: first.wall_s / point.wall_s for point in cures}


def best_cures(result: Result) -> list[str]:
    gains = speed_ups(result)
    return [name for name, gain in gains.items() if gain >= NEARLY_THE_BEST * max(gains.values())]


def problem(lab: Lab, case: Case, result: Result) -> str:
    """Where a result differs from the case's story, or nothing."""
    for variant, expected in ((patient(lab, case), case.waits_for), (case.cure, case.then)):
        report = report_of(result, variant)
        if report is None or expected not in bottlenecks(report):
            return f"{variant} should wait for {expected}, and its verdict is {report and report.verdict}"
    if case.cure not in best_cures(result) or speed_ups(result)[case.cure] < WORTH_DOING:
        gains = ", ".join(f"{name} {gain:.2f}×" for name, gain in speed_ups(result).items())
        return f"{case.cure} should be clearly the best cure, and the speed-ups are: {gains}"
    try:
        prose.render(case.story, Scope(lab, {case.experiment: result}).text)
    except ExpressionError as error:
        return str(error)
    return ""
