import gc

import torch
from torch.profiler import ProfilerAction, profile

from labs.authoring import BrokenRule

WINDOWS = 3


def checks(device):
    return [
        {"first": 10, "length": 2, "period": 5, "steps": 32},
        {"first": 7, "length": 3, "period": 7, "steps": 35},
        {"first": 13, "length": 1, "period": 2, "steps": 21},
    ]


def small(device):
    return checks(device)[0]


def is_warming_up():
    """PyTorch has no flag for this, so we look for the profiler itself."""
    profilers = [each for each in gc.get_objects() if issubclass(type(each), profile)]
    return any(getattr(each, "current_action", None) == ProfilerAction.WARMUP for each in profilers)


class Job:
    """Each step runs a number of linear layers that only a profile shows, and notes if it was recorded."""

    def __init__(self, steps, first):
        self.first, self.was_warmed_up = first, False
        self.layers = torch.randint(1, 9, (steps,)).tolist()
        self.layer = torch.nn.Linear(8, 8)
        self.was_recorded = []

    def __call__(self):
        number = len(self.was_recorded)
        if number == len(self.layers):
            raise BrokenRule(f"The job has only {number} steps, and train_step was called once more.")
        self.was_recorded.append(torch.autograd._profiler_enabled())
        if number == self.first - 1:
            self.was_warmed_up = is_warming_up()
        x = torch.ones(2, 8)
        for _ in range(self.layers[number]):
            x = self.layer(x)


def inputs(device, first, length, period, steps):
    return Job(steps, first), steps, first, length, period, device


def windows_of(first, length, period):
    return [range(first + cycle * period, first + cycle * period + length) for cycle in range(WINDOWS)]


def rules(result, job, steps, first, length, period, device):
    if len(job.was_recorded) != steps:
        raise BrokenRule(f"It ran {len(job.was_recorded)} steps, and the job has {steps}.")
    wanted = [number for window in windows_of(first, length, period) for number in window]
    recorded = [number for number in range(steps) if job.was_recorded[number]]
    if not recorded:
        raise BrokenRule("The profiler recorded no step. Does the loop tell it when a step has ended?")
    if len(recorded) == steps:
        raise BrokenRule(f"The profiler recorded every step, and should record only {wanted}.")
    if recorded != wanted:
        raise BrokenRule(f"The profiler recorded the steps {recorded}, and should record {wanted}.")
    if not job.was_warmed_up:
        raise BrokenRule(f"The steps are right, but the schedule should warm up in step {first - 1}.")
    if not torch.is_tensor(result) or result.numel() != WINDOWS:
        raise BrokenRule(f"The steps are right. Return {WINDOWS} counts, one for each window.")
    return f"In the last case, it recorded the steps {recorded}."


def reference(job, steps, first, length, period, device):
    counts = [sum(job.layers[number] for number in window) for window in windows_of(first, length, period)]
    return torch.tensor(counts, device=device)


def explain(results, expected):
    if results[0].tolist() == expected[0].cumsum(0).tolist():
        return "The steps are right, but each count includes the earlier windows. Is acc_events switched on?"
    return (
        f"The steps are right, but the counts should be {expected[0].tolist()}, and are "
        f"{results[0].tolist()}. Count the calls of aten::addmm in each window on its own."
    )
