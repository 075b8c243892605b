"""What is left of a diagnosis's time decides how much of a call is counted and traced."""

from types import SimpleNamespace

import pytest

from brrrlab.engine import compiler_log
from labs.protocol import Reported, WorkloadJob
from tests.worker.test_outline import DEVICE
from tests.worker.test_turn_sampling import one_thread, small_limits  # noqa: F401
from worker.measuring import budget
from worker.tasks import workloads

LAYERS = """\
import torch
def inputs(device):
    return torch.nn.Sequential(*[torch.nn.Tanh() for _ in range(LENGTH)]), torch.rand(16)
@torch.no_grad()
def run(model, x):
    for _ in range(TURNS): x = model(x)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "is_sampled"),
    [("TURNS = 40", True), ("TURNS = 20", False), ("TURNS = 40; TRACE_ALL = True", False)],
)
def test_a_runner_that_is_out_of_time_samples_only_many_operators(
    settings, is_sampled, tmp_path, monkeypatch
):
    monkeypatch.setattr(budget, "FIXED_COST_S", -1000)
    monkeypatch.setattr(budget, "FEWEST_IN_FULL", 300)
    monkeypatch.setattr(compiler_log, "compilations", lambda: 0)  # Other tests have compiled things.
    monkeypatch.setattr(workloads, "stop_printing", lambda: None)
    path = tmp_path / "layers.py"
    path.write_text(f"LENGTH = 10; {settings}\n{LAYERS}")
    events = workloads.run(WorkloadJob(source=LAYERS), path, DEVICE, counters=False)
    [report] = [event.report for event in events if isinstance(event, Reported)]
    assert bool(report.sampled_module) == bool(report.untraced_operators) == is_sampled
    assert report.flops == 16 * report.launches == 160 * (40 if "40" in settings else 20)


def test_a_slow_first_call_leaves_less_for_counting_and_tracing(monkeypatch):
    clock = iter([0, 1, 1, 5, 5])
    monkeypatch.setattr(budget, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    allowed = budget.Budget("cuda")
    assert (allowed.is_tight(0.4), allowed.most_in_full(0.4)) == (False, round(7.2 / 0.35e-3))
    assert (allowed.is_tight(0.4), allowed.most_in_full(0.4)) == (True, budget.FEWEST_IN_FULL)
