import itertools
import shutil

import pytest

from labs.format import folders, params
from labs.format.parsing import loader
from labs.protocol import ExperimentJob
from tests.jobs import outcome, regimes, run_sample
from tests.site import path_without
from worker import settings
from worker.service import is_installed
from worker.supervisor import Supervisor

pytestmark = pytest.mark.slow


def small_job(slug, name, **given):
    lab = loader.load(folders.find(slug))
    values = params.resolve(lab.experiments[name], given, "cpu", small=True)
    return ExperimentJob(slug=slug, files=lab.files, experiment=name, params=values)


def test_a_labs_formulas_agree_with_the_counter(supervisor):
    result = outcome(supervisor, small_job("intensity", "chain"))
    counted = [(report.flops, report.bytes) for report in result.reports.values()]
    assert [(point.flops, point.bytes) for point in result.points] == counted


def test_an_all_reduce_works_when_confined(supervisor):
    result = outcome(supervisor, small_job("communication", "ring", size="68 2^20"), trusted=False)
    assert [point.figures["total"].value for point in result.points] == [2, 2, 4, 4]
    assert [point.figures["sent"].value for point in result.points[1::2]] == [2**20, 1.5 * 2**20]
    assert len(result.reports) == 4
    for report in result.reports.values():
        assert regimes(report)["ring::all_reduce"] == "communication"


def test_a_data_parallel_step_works_when_confined(supervisor):
    result = outcome(supervisor, small_job("communication", "data_parallel"), trusted=False)
    alone, together = (regimes(report) for report in result.reports.values())
    assert "communication" not in alone.values() and together["ring::all_reduce_"] == "communication"


def test_the_training_ladders_loader_works_when_confined(supervisor):
    result = outcome(supervisor, small_job("training", "ladder"), trusted=False)
    assert result.state == "done"
    assert [point.variant for point in result.points if point.figures["waiting"].value > 0] == [
        "plain",
        "loading",
        "fused_adam",
        "fused_attention",
    ]


def test_a_sweep_longer_than_the_recompile_limit_stays_fused(supervisor):
    compiled = "return torch.compile(lambda x: x + 1, backend='eager', dynamic=False)"
    result = run_sample(supervisor, "return lambda x: x + 1\n", compiled + "\n", {"n": list(range(2, 13))})
    assert result.state == "done"
    assert any("Torch-Compiled Region" in name for name in result.reports[10].timeline.names)


def test_a_variant_called_fused_must_be(supervisor):
    result = run_sample(supervisor, "{label: Twice}", "{label: Twice, kernels: 1}")
    assert [point.variant for point in result.points] == ["once", "once"]
    assert result.state == "failed" and "should be 1 kernel(s) and ran as 2" in result.message


def test_values_that_overflow_are_not_timed(supervisor):
    assert "overflowed" in run_sample(supervisor, "x + 1 + 1", "x * 1e30 * 1e30").message


def test_a_size_that_fails_keeps_the_points_before_it(supervisor):
    result = run_sample(supervisor, params={"n": [8, 2**40]})
    assert [point.params["n"] for point in result.points] == [8, 8]
    assert result.state == "failed" and "smaller size" in result.message


def test_cancelling_ends_the_runner(supervisor):
    polls = itertools.count()
    slow = "__import__('time').sleep(60)"
    assert run_sample(supervisor, "x + 1 + 1", slow, cancelled=lambda: next(polls) > 30).state == "cancelled"


def test_a_missing_compiler_says_what_to_install(tmp_path, monkeypatch):
    # The cache must hold nothing compiled. Its ceilings may stay, and would take half a minute to measure.
    kept = settings.load().cache / "calibration"
    if kept.exists():
        shutil.copytree(kept, tmp_path / "cache/calibration")
    monkeypatch.setenv("PATH", path_without("g++", tmp_path / "bin"))
    with Supervisor(settings.load(device="cpu", cache=tmp_path / "cache")) as supervisor:
        result = outcome(supervisor, small_job("intensity", "chain"))
    assert "apt install g++" in result.message
    assert {point.variant for point in result.points} == {"eager"}


def test_only_installed_code_runs_unconfined(supervisor, tmp_path):
    job = small_job("intensity", "chain")
    assert is_installed(job.model_copy(update={"files": job.files | {"lab.md": "other prose"}}))
    assert not is_installed(job.model_copy(update={"files": job.files | {"torch.py": ""}}))
    (tmp_path / "secret").write_text("secret")
    change = ("sums = Experiment()", f"open('{tmp_path}/secret'); sums = Experiment()")
    assert run_sample(supervisor, *change, trusted=True).state == "done"
    assert "PermissionError" in run_sample(supervisor, *change, trusted=False).message


def test_a_dead_fork_server_is_replaced(supervisor):
    assert supervisor.device
    supervisor._fork_server._process.kill()
    supervisor._fork_server._process.wait()
    assert run_sample(supervisor).state == "done"
