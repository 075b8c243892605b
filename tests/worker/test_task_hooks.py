"""A task.py from before a hook existed may have a helper of that name, which the grader must leave alone."""

import pytest

from labs.format import task_hooks
from labs.format.parsing import loader
from labs.format.steps import challenge
from labs.protocol import TrialJob, Tried
from tests.jobs import grade

PLAIN = """
def checks(device): return [{"n": 5}]
def timed(device): return {"n": 6}
def inputs(device, n): return (torch.rand(n, device=device),)
def reference(x): return 2 * x
"""
# Each helper would do harm as a hook, though most could take its arguments.
OLD_TASK = """
import torch

TWO = torch.full((1, 1), 2, dtype=torch.float64)

def small(device): return device.type == "cpu"
def flops(work): return work // 2
def rules(n, device): return torch.rand(n + 0, device=device)
def library(x): return x[:, None] @ TWO
def explain(x, y): return x.flatten() + y

def checks(device): return [{"n": 8 if small(device) else 64}]
def timed(device): return {"n": flops(32)}
def inputs(device, n): return (rules(n, device),)
def reference(x): return explain(library(x), 0)
"""
SOLUTION = "def solve(x): return 2 * x"


def lab_files(task, options="within: 1000"):
    return {
        "lab.md": f"---\nformat: 1\ntitle: Old\n---\n:::{{challenge}} twice\n{options}\n:::\n",
        "challenges/twice/task.py": task,
        "challenges/twice/starter.py": "",
        "challenges/twice/solution.py": SOLUTION,
    }


def files_of(task, options="within: 2"):
    lab = loader.parse("old", lab_files(task, options))
    return challenge.files(lab, challenge.find(lab, "twice"))


@pytest.mark.slow
def test_an_old_task_is_graded_and_tried_as_it_was_written(supervisor):
    files = lab_files(OLD_TASK)
    graded = grade(supervisor, "old", "twice", SOLUTION, files)
    assert graded.status == "passed" and graded.library_s is None, graded.message
    job = TrialJob(slug="old", files=files, challenge="twice", source="def solve(x): return x + 1")
    [tried] = [event for event in supervisor.run(job) if isinstance(event, Tried)]
    assert tried.message.startswith("With n = 8: 8 of the 8 elements checked are wrong")


@pytest.mark.parametrize(
    ("name", "as_hook", "as_helper"),
    [
        ("small", "where", ""),
        ("library", "a", "a, b"),
        ("flops", "n", "rows"),
        ("flops", "**sizes", "n, passes"),
        ("rules", "result, x", "x"),
        ("rules", "result, *arguments", ""),
        ("explain", "got, wanted", "error"),
    ],
)
def test_an_unused_function_is_a_hook_if_it_could_take_the_arguments(name, as_hook, as_helper):
    assert files_of(f"{PLAIN}def {name}({as_hook}): pass").helpers == []
    assert files_of(f"{PLAIN}def {name}({as_helper}): pass").helpers == [name]


def test_a_newer_option_shows_that_the_author_meant_the_hook():
    assert files_of(OLD_TASK).helpers == list(task_hooks.HOOKS)
    assert files_of(OLD_TASK, "levels: {correct: 1}").helpers == ["rules", "explain"]
    assert files_of(OLD_TASK, "rules: [no loops]").helpers == []
    assert files_of(f"from labs.authoring import BrokenRule\n{OLD_TASK}").helpers == []


def test_a_helper_of_the_reference_is_kept_from_the_submission():
    task = PLAIN.replace("2 * x", "rules(x, 2)") + "def rules(x, factor): return factor * x"
    assert "def rules" not in files_of(task).public_task
