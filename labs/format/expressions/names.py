"""Which names an expression may use, so that a misspelt one is found before anything runs."""

from collections.abc import Iterator

from labs.format import expressions
from labs.format.expressions.scope import DEVICE_FIELDS, Scope
from labs.format.schema import Experiment, Lab

DEVICE_NAMES = {f"device.{field}" for field in DEVICE_FIELDS}


def of_result(experiment: Experiment) -> set[str]:
    """The names that a step about this experiment may use."""
    own = {f"{experiment.id}.{name}" for name in (*experiment.variants, *experiment.params)}
    return {"first", "last", *DEVICE_NAMES, *own}


def functions(lab: Lab, experiment: Experiment | None = None) -> set[str]:
    """The functions that read a result, such as `time` and `knee`."""
    if experiment and not experiment.kind.is_diagnosed:
        return {*experiment.captions, "knee", "ceiling", "peak"}
    return set(Scope(lab, {}).functions)


def unknown(sources: list[str], names: set[str], functions: set[str]) -> Iterator[str]:
    """A message for each name or function in the expressions that is not among those given."""
    for source in dict.fromkeys(sources):
        try:
            used_names, used_functions = expressions.mentions(source)
        except expressions.ExpressionError as error:
            yield str(error)
            continue
        for name in sorted(used_names - names):
            yield f"`{source}`: unknown name {name}; known here: {', '.join(sorted(names)) or 'none'}"
        for name in sorted(used_functions - functions - set(expressions.MATH)):
            yield f"`{source}`: unknown function {name}"
