"""Checks that everything a lab's text names exists, and comes in an order that a learner can follow."""

from collections.abc import Iterator

from labs.format import params
from labs.format.expressions import names
from labs.format.expressions.scope import limits
from labs.format.faults import Fault
from labs.format.parsing import python_source
from labs.format.parsing.document import FILE
from labs.format.schema import Experiment, Lab, Step
from labs.format.steps.run import Run


def faults(lab: Lab) -> list[Fault]:
    found = python_source.faults(lab)
    if not found:  # The steps' files can be read only if they parse.
        for step in lab.steps:
            found += step.file_faults(lab)
    for experiment in lab.experiments.values():
        found += [Fault(FILE, experiment.line, problem) for problem in _experiment_problems(experiment)]
    ids: set[str] = set()
    for step in lab.steps:
        found += [Fault(FILE, step.line, problem) for problem in _step_problems(lab, step)]
        if step.id in ids:
            found.append(Fault(FILE, step.line, f"another step already has the id {step.id}"))
        ids.add(step.id)
    return found


def _experiment_problems(experiment: Experiment) -> Iterator[str]:
    known = {*experiment.params, *names.DEVICE_NAMES}
    sources = [experiment.needs_bytes]
    for variant in experiment.variants.values():
        sources += [variant.flops, variant.bytes, variant.kernels, variant.only_if]
    yield from names.unknown([source for source in sources if source], known, set())
    if experiment.ranks:
        yield from names.unknown([experiment.ranks], set(experiment.params), set())
    formulas = [own.value for own in experiment.figures.values() if own.value]
    yield from names.unknown(formulas, known | experiment.kind.in_formulas, set(limits(None)))
    try:
        for kind in experiment.devices:
            params.resolve(experiment, {}, kind)
            params.resolve(experiment, {}, kind, small=True)
    except params.ParamError as error:
        yield f"a default is not allowed. {error}"


def _step_problems(lab: Lab, step: Step) -> Iterator[str]:
    known = step.own_names()
    functions: set[str] = set()
    if step.of is None:
        if step.needs_experiment:
            yield "say which experiment this is about, with `of: NAME`"
    elif step.of not in lab.experiments:
        yield f"there is no experiment called {step.of}"
        return
    else:
        known |= names.of_result(lab.experiments[step.of])
        functions = names.functions(lab, lab.experiments[step.of])
        runs = lab.all(Run, of=step.of)
        if not runs:
            yield f"the experiment {step.of} has no run step"
        elif problem := step.order_problem(runs[0].line):
            yield problem
    yield from step.problems(lab)
    yield from names.unknown(step.sources(), known, functions)
