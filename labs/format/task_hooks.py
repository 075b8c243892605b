"""Tells a task.py's hooks, which the grader calls if they are there, from helpers that share their names.

Each hook came later than the lab format, so a stored lab may use its name for something else. A name is a
hook in a challenge with an option that is no older than the hook. In any other, it is the task's own helper
if the task itself uses it, or if it could not take the hook's arguments.
"""

import ast
import math
from collections.abc import Collection

from labs.format.parsing import python_source

FIRST_NAMES = ["checks", "timed", "inputs", "reference", "setup_inputs", "reference_setup"]
SINCE_RULES = set("rules provides timed traced speed_up diagnosis log reference_dtype ranks".split())
SINCE_LEVELS = SINCE_RULES | {"levels", "within_library", "optional"}
HOOKS = {
    "small": SINCE_LEVELS,
    "library": SINCE_LEVELS,
    "flops": SINCE_LEVELS,
    "rules": SINCE_RULES,
    "explain": SINCE_RULES,
}
"""The oldest first, each with the options which show that a lab's author knew of it."""


def helpers(source: str, options: Collection[str]) -> list[str]:
    """The hooks' names that mean something else here. `options` are those that the challenge sets."""
    if "BrokenRule" in python_source.top_level_names(source):  # It is as new as the option.
        options = {*options, "rules"}
    parameters = python_source.parameters_by_function(source)
    found = []
    older = list(FIRST_NAMES)
    for name, proofs in HOOKS.items():
        if proofs.isdisjoint(options):
            is_used = name in python_source.names_reached(source, older)
            if is_used or (name in parameters and not _suits(name, parameters)):
                found.append(name)
        older.append(name)
    return found


def _suits(name: str, parameters: dict[str, ast.arguments]) -> bool:
    """Whether this function could take the arguments of its namesake. True where the source does not tell."""
    own = parameters[name]
    if name == "small":
        return _takes(own, 1, 1)
    if name == "explain":
        return _takes(own, 2, 2)
    if name == "flops":
        return "inputs" not in parameters or _takes_the_sizes(own, parameters["inputs"])
    fewest, most = _counts(parameters["reference"]) if "reference" in parameters else (0, math.inf)
    if name == "rules":
        return _takes(own, 1 + fewest, 1 + most)
    if "setup_inputs" in parameters:  # `library` gets all of those in place of the reference's state.
        return _takes(own, fewest - 1, math.inf)
    return _takes(own, fewest, most)


def _counts(parameters: ast.arguments) -> tuple[float, float]:
    """The fewest and the most arguments that can be given by position."""
    named = len(parameters.posonlyargs + parameters.args)
    return named - len(parameters.defaults), math.inf if parameters.vararg else named


def _takes(parameters: ast.arguments, fewest: float, most: float) -> bool:
    own_fewest, own_most = _counts(parameters)
    return own_fewest <= most and fewest <= own_most


def _takes_the_sizes(own: ast.arguments, inputs: ast.arguments) -> bool:
    """The sizes are given by name, to `inputs` after its device."""
    own_names, own_needs = _keywords(own)
    names, needs = _keywords(inputs, skip=1)
    return bool(own.kwarg or needs <= own_names) and bool(inputs.kwarg or own_needs <= names)


def _keywords(parameters: ast.arguments, skip: int = 0) -> tuple[set[str], set[str]]:
    """All of their names, and those that have no default."""
    names = [each.arg for each in parameters.posonlyargs + parameters.args]
    needed = names[skip : len(names) - len(parameters.defaults)]
    return {*names[skip:], *(each.arg for each in parameters.kwonlyargs)}, set(needed)
