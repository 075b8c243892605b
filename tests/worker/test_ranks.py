"""Real torch.distributed on forked ranks: in experiments, and in challenges."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from labs.format import folders
from labs.format.faults import LabError
from labs.format.parsing import loader
from labs.protocol import ExperimentJob, TrialJob, Tried
from tests.jobs import grade, outcome

ROOT = Path(__file__).parents[2]
TASK = """
import torch

def checks(device): return [{"n": 12}, {"ranks": 2, "n": 4}]
def inputs(device, ranks, n): return [(torch.randn(n),) for _ in range(ranks)]
def reference(inputs): return [{"the mean": torch.stack([x for (x,) in inputs]).mean(0)}] * len(inputs)
"""
MEAN = "dist.all_reduce(x); return x / ranks"


def submission(body):
    """The body begins at line 4."""
    head = "import os, torch, torch.distributed as dist\ndef solve(x):\n"
    return head + textwrap.indent(f"rank, ranks = dist.get_rank(), dist.get_world_size()\n{body}", "    ")


def challenge_lab(options="ranks: 3\nmax_collectives: 1\nwithin: 1.1", task=TASK):
    return {
        "lab.md": f"---\nformat: 1\ntitle: Means\n---\n:::{{challenge}} mean\n{options}\n:::\n",
        "challenges/mean/task.py": task,
        "challenges/mean/starter.py": "",
        "challenges/mean/solution.py": submission(MEAN),
    }


def experiment_lab(options="ranks: 2", body="dist.barrier()", after=""):
    block = (
        f":::{{experiment}} e\ntitle: E\nvariants:\n  v: {{label: V}}\n{options}\n:::\n\n:::{{run}} e\n:::\n"
    )
    code = (
        "import torch.distributed as dist\nfrom labs.authoring import Experiment\ne = Experiment()\n"
        f"@e.inputs\ndef nothing(): return ()\n@e.variant\ndef v(): return lambda: {body}\n"
    )
    return {"lab.md": f"---\nformat: 1\ntitle: Ranks\n---\n{block}{after}", "experiments.py": code}


@pytest.mark.slow
def test_every_collective_gives_what_gloo_gives(tmp_path):
    command = [sys.executable, ROOT / "tests/samples/every_collective.py", tmp_path]
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    subprocess.run(command, check=True, timeout=120, env=os.environ | {"PYTHONPATH": path})
    results = json.loads((tmp_path / "results.json").read_text())
    assert results["ours"] == results["gloo"]
    assert results["ours"][1]["reduce_scatter"] == [27, 36]


def figures_of(supervisor, experiment, **params):
    """Of the lab on parallelism, confined as an instructor's copy of it would be."""
    files = loader.load(folders.built_in()["parallel"]).files
    job = ExperimentJob(slug="parallel", files=files, experiment=experiment, params=params)
    result = outcome(supervisor, job, trusted=False)
    assert result.state == "done", result.message
    values = {p.variant: {name: figure.value for name, figure in p.figures.items()} for p in result.points}
    return values, result.printed


@pytest.mark.slow
def test_ddp_and_fsdp_train_alike_in_the_sandbox_and_send_what_a_ring_would(supervisor):
    found, printed = figures_of(supervisor, "sharding", ranks=[4], width=16)
    weights_bytes = 8 * 16 * 16 * 4
    assert found["ddp"]["sent_bytes"] == 2 * weights_bytes * 3 / 4
    assert found["fsdp"]["sent_bytes"] == 3 * weights_bytes * 3 / 4
    assert found["fsdp"]["collectives"] == 3 * 8
    assert found["fsdp"]["loss"] == pytest.approx(found["ddp"]["loss"], rel=1e-5)
    assert "all_gather of 1.02 kB ×16, reduce_scatter of 1.02 kB ×8" in printed


@pytest.mark.slow
def test_tensor_parallelism_gets_the_gradients_of_one_rank_alone(supervisor):
    found, _ = figures_of(supervisor, "split", tokens=[8], width=16)
    assert max(figures["error"] for figures in found.values()) < 1e-5
    assert found["columns_first"]["sent_bytes"] == 2 * (2 * 8 * 16 * 4 * 3 / 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "said"),
    [
        (experiment_lab(body="dist.get_rank() or dist.barrier()"), "Rank 0: waiting in barrier, at line 7."),
        (experiment_lab("ranks: 3 * 3"), "There can be from 1 to 8 ranks, not 9."),
    ],
)
def test_an_experiment_that_cannot_go_on_says_why(supervisor, files, said):
    result = outcome(supervisor, ExperimentJob(slug="ranks", files=files, experiment="e", params={}))
    assert result.state == "failed" and said in result.message, result.message


@pytest.mark.slow
def test_a_worker_with_a_gpu_runs_its_ranks_without_it(supervisor, monkeypatch):
    """The device only claims to be a GPU, so any use of CUDA would raise."""
    assert not supervisor.sandbox.refusal  # Its self-test, which runs once, does use the device.
    monkeypatch.setattr(supervisor, "_device", supervisor.device.model_copy(update={"kind": "cuda"}))
    files = experiment_lab(body="print(repr(__import__('os').environ['CUDA_VISIBLE_DEVICES']))")
    result = outcome(supervisor, ExperimentJob(slug="ranks", files=files, experiment="e", params={}))
    assert result.state == "done" and "rank 1: ''" in result.printed, result.message
    assert grade(supervisor, "means", "mean", submission(MEAN), challenge_lab()).status == "passed"


CASES = {
    "right": (MEAN, "passed", "made 1 collective(s) and sent 64 B. It called: all_reduce of 48 B."),
    "averaged by the op": ("dist.all_reduce(x, dist.ReduceOp.AVG); return x", "passed", "on every rank."),
    "summed": ("dist.all_reduce(x); return x", "wrong", "3 times too large. Either it was summed"),
    "typed in": ("dist.all_reduce(x); return x / 3", "wrong", "ranks = 2, n = 4: On every rank"),
    "alone": ("return x", "wrong", "The ranks disagree"),
    "one rank has it": ("dist.reduce(x, 0); return x / ranks", "wrong", "On ranks 1 and 2, there is an"),
    "not awaited": ("dist.all_reduce(x, async_op=True); return x", "wrong", "Nothing waited for the all_r"),
    "shape": ("return x[:rank + 1]", "wrong", "the shape of the mean should be [12], and is [1]"),
    "too many": (f"dist.barrier(); {MEAN}", "too_slow", "made 2 collective(s), and may make 1"),
    "too much": (
        "xs = [x.clone() for _ in range(ranks)]; dist.all_gather(xs, x); return sum(xs) / ranks",
        "too_slow",
        "A rank sent 96 B, and may send 70.4 B.",
    ),
    "skipped": (
        f"if rank == 1: return x\n{MEAN}",
        "error",
        "Ranks 0 and 2: waiting in all_reduce of 12 float32, at line 5.\n  Rank 1: returned, after 0",
    ),
    "mismatched": ("dist.all_reduce(x[:rank + 1])", "error", "Rank 2: called all_reduce of 3 float32"),
    "all send first": ("dist.send(x, (rank + 1) % ranks)", "error", "A send waits for its recv"),
    "raised": (
        f"1 / (rank - 2)\n{MEAN}",
        "error",
        "Rank 2 failed. ZeroDivisionError: division by zero\n  line 4",
    ),
    "raised beside an endless loop": ("while 1 / rank: pass", "error", "Rank 0 failed. ZeroDivisionError"),
    "crashed": (
        f"if rank: os._exit(1)\n{MEAN}",
        "error",
        "Ranks 1 and 2 failed. On rank 1: Its process ended",
    ),
    "no result": ("return dist.all_reduce(x)", "error", "must return plain tensors, and returned NoneType"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_grade_explains_what_the_ranks_did(supervisor, case):
    body, status, said = CASES[case]
    graded = grade(supervisor, "means", "mean", submission(body), challenge_lab())
    assert graded.status == status and said in graded.message, graded.message


@pytest.mark.slow
def test_a_trial_shows_each_ranks_values(supervisor):
    job = TrialJob(
        slug="means", files=challenge_lab(), challenge="mean", source=submission("return x * 0 + rank")
    )
    [tried] = [event for event in supervisor.run(job) if isinstance(event, Tried)]
    assert not tried.is_right
    assert tried.got.split()[-6:] == ["rank", "1:", "1", "1", "1", "1"]
    assert tried.expected.startswith("the mean, of shape [4]")


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (challenge_lab("ranks: 9"), "8"),
        (challenge_lab("max_collectives: 1"), "needs the option `ranks`"),
        (challenge_lab("ranks: 2\nlevels: {correct: 1}"), "there can be no `levels`"),
        (challenge_lab(task=TASK + "def rules(result, x): pass"), "there can be no `rules`"),
        (experiment_lab("ranks: 9"), "from 1 to 8"),
        (experiment_lab("ranks: devices"), "devices"),
        (experiment_lab("ranks: 2\nresident: true"), "there can be no `resident`"),
        (experiment_lab(after=":::{claim} quick\ncheck: time(e.v) < 1\n\nQuick.\n:::\n"), "time"),
    ],
)
def test_what_does_not_suit_ranks_is_refused(files, said):
    with pytest.raises(LabError, match=said):
        loader.parse("ranks", files)


@pytest.mark.slow
def test_only_one_rank_says_that_a_call_is_deprecated(supervisor):
    body = f"import warnings; warnings.warn(f'renamed, says rank {{rank}}', FutureWarning)\n{MEAN}"
    job = TrialJob(slug="means", files=challenge_lab(), challenge="mean", source=submission(body))
    printed = outcome(supervisor, job).printed
    assert "says rank 0" in printed and "says rank 1" not in printed
