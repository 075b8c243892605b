"""Lines, modules and fixes, for real runs on the CPU. No test here depends on how long anything takes."""

import pytest

from brrrlab.measurement.report import MAX_OWN_SPANS
from tests.jobs import diagnose, execute
from tests.programs import TWO_LAYERS, WAITS_FOR_WORKERS

pytestmark = pytest.mark.slow


def test_backward_work_goes_to_its_forward_line_and_module(supervisor):
    report = diagnose(supervisor, TWO_LAYERS).reports[0]
    flops = {module.name: module.flops for module in report.modules}
    one_matmul = 2 * 1024**3
    assert flops == {"Sequential": 5 * one_matmul, "0": 2 * one_matmul, "1": 3 * one_matmul}
    slowest = report.lines[0]
    assert (slowest.file, slowest.line, slowest.code) == ("your_code.py", 7, "loss = model(x).sum()")
    assert 0 < slowest.backward_s < slowest.time_s and slowest.peak_bytes >= 2 * 4 * 1024**2
    assert report.operators[0].operands == "float32[1024, 1024], float32[1024, 1024]"


def test_one_module_called_from_two_lines_is_charged_to_each(supervisor):
    source = """\
        import torch
        def inputs(device): return torch.nn.Linear(8, 8, bias=False), torch.ones(8, 8)
        def run(layer, x):
            for _ in range(3): layer(x)
            for _ in range(2): layer(x)
    """
    lines = diagnose(supervisor, source).reports[0].lines
    assert {line.line: line.flops / (2 * 8**3) for line in lines if line.flops} == {4: 3, 5: 2}


def test_a_gap_goes_to_the_line_of_plain_python(supervisor):
    source = """\
        import time, torch
        def inputs(device): return torch.ones(8)
        def run(x):
            y = x + 1
            time.sleep(0.25)
            return y + 1
    """
    report = diagnose(supervisor, source).reports[0]
    assert (report.findings[0].kind, report.findings[0].line, report.lines[0].line) == ("python_work", 5, 5)


def test_a_loader_with_workers_runs_in_the_sandbox(supervisor):
    assert supervisor.sandbox.state == "holds"
    report = diagnose(supervisor, WAITS_FOR_WORKERS).reports[0]
    assert (report.findings[0].kind, report.findings[0].line) == ("data_loader", 13)
    assert max(report.phases, key=report.phases.get) == "data"


def test_a_loader_that_starts_its_workers_for_one_batch_is_told_to_keep_them(supervisor):
    source = """\
        import torch
        def inputs(device): return torch.utils.data.DataLoader(torch.rand(4, 4), 4, num_workers=2),
        def run(loader):
            for batch in loader:
                batch.cos()
    """
    report = diagnose(supervisor, source).reports[0]
    first = report.findings[0]
    assert (first.kind, first.line, first.starts_workers) == ("data_loader", 4, True)
    assert first.time_s > report.wall_s / 2 and "persistent_workers=True" in first.fix


def test_a_loaders_worker_is_confined_as_its_parent_is(supervisor, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("x")
    source = f"""
        import torch
        class Nosy(torch.utils.data.Dataset):
            def __len__(self): return 1
            def __getitem__(self, index): return open({str(secret)!r}).read()
        next(iter(torch.utils.data.DataLoader(Nosy(), num_workers=1)))
    """
    result = execute(supervisor, source)
    assert result.state == "failed" and "PermissionError in DataLoader worker" in result.message


def test_an_attempt_that_ends_its_runner_costs_no_other(supervisor):
    source = """
        import os, torch
        def inputs(device): return torch.ones(8, 8)
        def run(x):
            if x.dtype != torch.float32: os._exit(3)
            return x @ x
    """
    result = diagnose(supervisor, source, modes=["eager", "half", "autocast"])
    assert (result.state, [gap.variant for gap in result.gaps]) == ("done", ["half"])
    assert [point.variant for point in result.points] == ["eager", "autocast"] and set(result.reports) == {
        0,
        1,
    }


def test_the_mechanical_fixes_change_what_runs_and_little_of_the_output(supervisor):
    source = """
        import torch
        def inputs(device):
            model = torch.nn.Conv2d(4, 4, 3)
            return model, torch.optim.Adam(model.parameters()), torch.randn(2, 4, 8, 8)
        def run(model, optimiser, x):
            loss = model(x).float().square().mean()
            loss.backward()
            optimiser.step()
            optimiser.zero_grad()
            return loss.detach()
    """
    result = diagnose(supervisor, source, modes=["eager", "fused_optimizer", "channels_last", "autocast"])
    assert not result.gaps and all(point.drift < 0.05 for point in result.points[1:])
    operators = [{op.name: op for op in report.operators} for report in result.reports.values()]
    assert ["aten::_fused_adam_" in each for each in operators] == [False, True, False, False]
    assert operators[3]["aten::convolution"].operands.startswith("bfloat16")


def test_all_of_a_long_call_is_on_its_timeline(supervisor):
    turns = MAX_OWN_SPANS // 2
    source = f"""
        import torch
        def inputs(device): return torch.ones(4)
        def run(x):
            for _ in range({turns}): (x * 2).cos()
            return x.tan()
    """
    report = diagnose(supervisor, source).reports[0]
    timeline = report.timeline
    assert timeline.left_out == 0 and timeline.flames and len(timeline.spans) <= MAX_OWN_SPANS
    assert sum(bar.merged for bar in timeline.spans if bar.depth == 0) == 2 * turns + 1
    assert report.flops == 4 * (2 * turns + 1) and report.peak_bytes == 2 * 16
    assert "leave out the steps inside brief operators" in report.notes[-1]


def test_printing_goes_to_its_own_line_and_shifts_no_other(supervisor):
    """A tensor's `__repr__` runs `abs` and more, unseen by the counter."""
    source = """\
        import torch
        def inputs(device): return torch.randn(20, 40), torch.randn(512, 512)
        def run(small, large):
            for _ in range(5): str(small)
            return large.abs()
    """
    report = diagnose(supervisor, source).reports[0]
    assert {line.line: line.flops for line in report.lines} == {4: 0, 5: 512 * 512}
    assert (report.findings[0].kind, report.findings[0].line) == ("python_work", 4)


@pytest.mark.parametrize(("returned", "is_wasted"), [("last", True), ("last, whole", False)])
def test_a_result_is_unused_only_if_the_call_does_not_keep_it(returned, is_wasted, supervisor):
    source = f"""
        import torch
        def inputs(device): return torch.randn(768, 768)
        def run(x):
            whole = x @ x
            last = whole[-1].argmax()
            return {returned}
    """
    kinds = [finding.kind for finding in diagnose(supervisor, source).reports[0].findings]
    assert ("unused_result" in kinds) == is_wasted


def test_a_chain_goes_on_through_its_small_steps(supervisor):
    source = """
        import torch
        def inputs(device): return torch.randn(256, 8192)
        def run(x): return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)
    """
    [chain] = [
        each for each in diagnose(supervisor, source).reports[0].findings if each.kind == "fusable_chain"
    ]
    assert (chain.steps, chain.fused_bytes) == (["mul", "mean", "add", "rsqrt", "mul"], 2 * 4 * 256 * 8192)


def test_a_chains_example_is_from_its_line_even_if_that_is_all_backward(supervisor):
    source = """\
        import torch
        def inputs(device): return torch.randn(256, 8192, requires_grad=True), torch.randn(256, 2048)
        def run(x, other):
            y = x.sinc()
            y.backward(x)
            return other.abs().neg()
    """
    [chain] = [
        each for each in diagnose(supervisor, source).reports[0].findings if each.kind == "fusable_chain"
    ]
    assert chain.line == 4 and "cos" in chain.steps and "abs" not in chain.steps


def test_autocasts_copies_are_not_charged_to_the_matmul_that_they_serve(supervisor):
    source = """\
        import torch
        def inputs(device): return torch.ones(256), torch.ones(256, 256), torch.ones(256, 256)
        def run(bias, x, w):
            with torch.autocast("cpu", torch.bfloat16):
                return torch.addmm(bias, x, w)
    """
    calls = {}
    for row in diagnose(supervisor, source).reports[0].operators:
        calls[row.name] = calls.get(row.name, 0) + row.calls
    assert calls == {"aten::_to_copy": 3, "aten::addmm": 1}
