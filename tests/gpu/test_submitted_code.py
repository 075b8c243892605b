import pytest

from labs.format import folders
from tests.jobs import diagnose, grade
from tests.programs import TWO_LAYERS, WAITS_FOR_WORKERS

SMALL_NETWORK = """
    import torch
    def inputs(device):
        return torch.randn(8, 64, device=device), torch.randn(64, 64, device=device) / 8
    def run(x, w):
        for _ in range(20):
            x = (x @ w).tanh()
        return x
"""


def challenge_file(slug, path):
    return (folders.find(slug) / "challenges" / path).read_text()


def test_the_sandbox_holds_and_the_gauges_work_inside_it(gpu):
    assert gpu.sandbox.state == "holds", gpu.sandbox.reason
    result = diagnose(gpu, SMALL_NETWORK)
    assert result.state == "done", result.message
    report = result.reports[0]
    assert (report.verdict, report.launches, result.printed) == ("overhead", 40, "")
    gauges = {gauge.label: gauge for gauge in report.gauges}
    assert gauges["GPU-Util"].source == gauges["Power"].source == "measured"
    assert gauges["SM activity"].source == ("measured" if gpu.device.capability >= 9 else "estimate")
    assert gauges["SM activity"].value < 0.1


def test_every_cure_is_compared(gpu):
    result = diagnose(gpu, SMALL_NETWORK, modes=["eager", "compiled", "half", "graph"])
    assert not result.gaps, result.gaps
    eager, compiled, half, graph = result.points
    assert graph.drift < 1e-5 and compiled.drift < 1e-4 < half.drift < 0.5
    assert {report.matmul_flops for report in result.reports.values()} == {20 * 2 * 8 * 64 * 64}
    assert result.reports[3].launches == 40 and eager.verdict == "overhead"
    assert any(kernel.registers and kernel.spills == 0 for kernel in result.reports[1].kernels)
    assert "tl.load" in next(iter(result.reports[1].code.values()))


def test_a_loader_with_workers_and_pinned_memory_runs_in_the_sandbox(gpu):
    report = diagnose(gpu, WAITS_FOR_WORKERS).reports[0]
    assert (report.findings[0].kind, report.findings[0].line) == ("data_loader", 13)


def test_backward_work_goes_to_its_forward_line_and_module(gpu):
    """On a GPU, the backward pass has a thread of its own."""
    report = diagnose(gpu, TWO_LAYERS).reports[0]
    flops = {module.name: module.flops for module in report.modules}
    one_matmul = 2 * 1024**3
    assert (flops["0"], flops["1"]) == (2 * one_matmul, 3 * one_matmul)
    assert report.lines[0].code == "loss = model(x).sum()" and report.lines[0].backward_s > 0


def test_every_kernel_of_a_skimmed_call_goes_to_its_line(gpu):
    """Recording is switched on the backward thread too, which has no Python frames but our own."""
    source = """\
        import torch
        def inputs(device): return torch.rand(16, device=device, requires_grad=True)
        def run(x):
            y = x
            for _ in range(11_000): y = y.exp() * 0.1
            return torch.autograd.grad(y, x, torch.ones_like(y))
    """
    report = diagnose(gpu, source).reports[0]
    assert (report.verdict, report.launches) == ("overhead", 4 * 11_000 + 1)
    loop = report.lines[0]
    assert (loop.line, loop.flops) == (5, 16 * 4 * 11_000) and 0 < loop.backward_s < loop.time_s
    assert report.untraced_operators > 40_000 and not report.uncounted
    assert sum(kernel.calls for kernel in report.kernels) == report.launches
    assert report.synchronisations == 0  # Ours, at the ends of each excerpt, are not the code's.


def test_a_wait_in_each_turn_and_a_late_matmul_are_found_in_a_skimmed_call(gpu):
    source = """\
        import torch
        def inputs(device): return torch.rand(16, device=device), torch.rand(8192, 8192, device=device)
        def run(x, big):
            for _ in range(15_000):
                x = x.cos()
                x.sum().item()
            return big @ big
    """
    report = diagnose(gpu, source).reports[0]
    assert report.untraced_operators > 40_000 and report.synchronisations == 15_000
    [matmul] = [row for row in report.operators if row.name == "aten::mm"]
    assert (matmul.calls, matmul.regime) == (1, "compute")
    assert {line.line: line.flops for line in report.lines}[7] == 2 * 8192**3
    assert ("synchronisation", 6) in [(found.kind, found.line) for found in report.findings]


def test_a_loop_with_an_upload_and_a_handwritten_kernel_is_skimmed(gpu):
    source = """\
        import torch, triton, triton.language as tl
        @triton.jit
        def halve(x): tl.store(x, tl.load(x) / 2)
        def inputs(device): return torch.rand(16, device=device)
        def run(x):
            for _ in range(12_000):
                x = x + torch.tensor([1.0], device=x.device)
                halve[(1,)](x)
    """
    report = diagnose(gpu, source).reports[0]
    assert report.untraced_operators > 30_000
    assert (report.launches, report.synchronisations) == (3 * 12_000, 12_000)
    assert [kernel.calls for kernel in report.kernels if kernel.name == "halve"] == [12_000]
    assert 7 in [found.line for found in report.findings[:2]]


def test_every_kernel_and_wait_of_a_sampled_loop_is_accounted_for(gpu):
    source = """\
        import torch
        def inputs(device):
            return torch.nn.Sequential(*[torch.nn.Tanh() for _ in range(500)]), torch.rand(16, device=device)
        @torch.no_grad()
        def run(model, x):
            for _ in range(120):
                x = model(x)
                x[0].item()
    """
    report = diagnose(gpu, source).reports[0]
    assert (report.sampled_module, report.launches, report.synchronisations) == ("Sequential", 60_120, 120)
    assert report.flops == 16 * 60_000 and not report.uncounted
    assert [(found.kind, found.line) for found in report.findings] == [("small_launches", 7)]


def test_work_that_hides_behind_the_launches_of_some_turns_is_counted(gpu):
    source = """\
        import torch
        class Layers(torch.nn.Module):
            def forward(self, x, turn):
                if turn == 66: torch.ones(2**24, device=x.device).cos()
                for _ in range(500): x = x.tanh()
                return x
        def inputs(device): return Layers(), torch.rand(16, device=device)
        @torch.no_grad()
        def run(model, x):
            for turn in range(140): x = model(x, turn)
    """
    report = diagnose(gpu, source).reports[0]
    assert (report.sampled_module, report.flops) == ("", 16 * 70_000 + 2**24)


def test_printing_a_tensor_is_a_synchronisation_at_its_own_line(gpu):
    source = SMALL_NETWORK.replace(".tanh()", ".tanh()\n            str(x)")
    first = diagnose(gpu, source).reports[0].findings[0]
    assert (first.kind, first.cause, first.line) == ("synchronisation", "printing", 8)


def test_a_graph_of_tiny_kernels_is_underfilled_however_many_blocks_they_start(gpu):
    source = SMALL_NETWORK.replace("torch.randn(8, 64", "torch.randn(2048, 64")
    report = diagnose(gpu, source, modes=["eager", "graph"]).reports[1]
    assert max(kernel.blocks for kernel in report.kernels) > 0.4 * gpu.device.processors
    assert report.verdict == "underfilled"


def test_code_that_waits_cannot_be_a_graph(gpu):
    source = SMALL_NETWORK.replace("return x\n", "return x.sum().item()\n")
    result = diagnose(gpu, source, modes=["eager", "graph"])
    assert result.state == "done" and ".item()" in result.gaps[0].reason
    assert result.reports[0].synchronisations == 1


def test_reduce_overhead_is_counted_through_its_graph(gpu):
    source = SMALL_NETWORK.replace("    def run", '    @torch.compile(mode="reduce-overhead")\n    def run')
    result = diagnose(gpu, source.replace("range(20)", "range(3)"))
    assert result.reports, (result.message, result.gaps)
    assert result.reports[0].matmul_flops == 3 * 2 * 8 * 64 * 64


@pytest.mark.parametrize(
    ("statement", "said"),
    [("x[torch.tensor([99], device=x.device)].cpu()", "assertion"), ("x.new_empty(2**40)", "out of memory")],
)
def test_a_fault_on_the_gpu_ends_one_job_only(gpu, statement, said):
    result = diagnose(gpu, SMALL_NETWORK.replace("return x\n", f"return {statement}\n"))
    assert result.state == "failed" and said in result.message and "line 8" in result.message
    assert diagnose(gpu, SMALL_NETWORK).state == "done"


@pytest.mark.parametrize(
    ("slug", "name"), [("fusion", "gelu"), ("kernels", "softmax"), ("kernels", "coalesce")]
)
def test_the_solution_passes_and_the_starter_is_too_slow(gpu, slug, name):
    for file, status in (("solution", "passed"), ("starter", "too_slow")):
        graded = grade(gpu, slug, name, challenge_file(slug, f"{name}/{file}.py"))
        print(name, graded.message)
        assert graded.status == status, graded.message


def test_a_library_call_is_not_a_kernel(gpu):
    graded = grade(gpu, "kernels", "softmax", challenge_file("kernels", "softmax/wrong/library_call.py"))
    assert graded.status == "wrong" and "your own Triton kernel" in graded.message


def test_a_cuda_compile_error_names_the_line_in_the_file(gpu):
    source = challenge_file("kernels", "coalesce/solution.py").replace("fmaxf", "fmaxx")
    line = source[: source.index("fmaxx")].count("\n") + 1
    graded = grade(gpu, "kernels", "coalesce", source)
    assert graded.status == "error" and f"line({line})" in graded.message
