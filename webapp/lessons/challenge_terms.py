"""What a challenge asks for, in the words of its page: its rules and its levels."""

from typing import Any

from brrrlab.core.quantities import show
from labs.format.steps.challenge import LEVEL_NAMES, NEAR_THE_SOLUTION, Challenge
from webapp.lessons.state import LearnerState


def levels(state: LearnerState, step: Challenge, interpreted: bool) -> list[dict[str, Any]]:
    """The rows of the table of levels. A puzzle, which has only one, needs no table."""
    if len(step.levels) < 2:
        return []
    needs = {
        "correct": "the rules above" if step.speed_up else "the rules above, at any speed",
        "good": f"at most {show(step.within, 'x')} the solution's time",
        "library": f"at most {show(step.within_library, 'x')} the library's time",
        "solution": f"at most {show(NEAR_THE_SOLUTION, 'x')} the solution's time",
    }
    answers = [] if state.hides_feedback else state.answers[step.id]
    passed = {each.run.execution.level for each in answers if each.run and each.succeeded}
    rows: list[dict[str, Any]] = []
    is_reached = False
    for level in reversed(step.ordered_levels):  # Whoever has reached one has reached those below it.
        is_reached |= level in passed
        row = {"name": LEVEL_NAMES[level], "needs": needs[level], "share": step.share_at(level)}
        rows.insert(0, row | {"is_reached": is_reached, "is_judged": level == "correct" or not interpreted})
    return rows


def rules(step: Challenge, interpreted: bool) -> list[str]:
    cost = (
        "bytes moved, in Triton's interpreter. With no GPU here, speed is not judged"
        if interpreted
        else "time on the same device"
    )
    if step.ranks:
        cost = "bytes sent by one rank, at any speed"
    most = {
        "collectives": step.max_collectives,
        "kernels": step.max_kernels,
        "synchronisations": step.max_synchronisations,
        "graph breaks": step.max_graph_breaks,
    }
    reference = f"a {step.reference_dtype} reference"
    accuracy = f"every element within {step.tolerance:g} of {reference}, relative to the output's size"
    found = []
    if step.ranks:
        found.append("a right result on every rank, each of which is a process on the CPU")
    found.append(accuracy if step.tolerance else "every element equal to the reference's")
    if step.backward:
        found.append("the same for every gradient")
    if step.timed and not step.levels:
        found.append(f"at most {show(step.within, 'x')} the solution's {cost}")
    if step.speed_up:
        found.append(f"at least {show(step.speed_up, 'x')} as fast as the starter")
    found += [f"{what}: at most {limit}" for what, limit in most.items() if limit is not None]
    found += [f"the operator {name} runs" for name in step.operators]
    return found + step.rules
