"""A call of very many repeated operators is skimmed. Its counts must stay exact, and nothing rare be lost.

The limits are shrunk, so that some hundreds of operators are very many.
"""

import itertools
import random
import time
from collections import Counter

import numpy as np
import pytest
import torch

from brrrlab.engine import counting, diagnosis, instruments
from brrrlab.engine.counting import skimming
from brrrlab.engine.cuda_kernel import Kernel
from brrrlab.engine.profiling.sampling import Sampling, Untraced
from brrrlab.engine.sites import Locator
from brrrlab.measurement import report_text
from brrrlab.measurement.report import Report
from tests import saved_evidence
from tests.jobs import diagnose, regimes
from tests.worker.test_outline import DEVICE

TURNS = 150
X, BIG = torch.rand(16), torch.rand(384, 384)
LAYERS = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Tanh())


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(skimming, "FEWEST_EXAMPLES", 2)
    monkeypatch.setattr(skimming, "EXCERPT_STEPS", 6)
    monkeypatch.setattr(skimming, "LEAST_UNLISTED_SHARE", 0.5)
    monkeypatch.setattr(skimming, "SAMPLE_EVERY_STEPS", 101)
    monkeypatch.setattr(skimming, "SLOW_STEP_S", 0.02)


def count_of(call, most_in_full=50):
    locator = Locator({__file__: "program.py"})
    locator.name_modules([LAYERS])
    call()
    return counting.count_or_skim(call, locator, most_in_full), locator


def evidence_of(call, most_in_full=50):
    count, locator = count_of(call, most_in_full)
    return instruments.gather(call, DEVICE, 0.1, count, locator)


def loop(turns=TURNS):
    x = X
    for turn in range(turns):
        x = x * 0.5 + turn
    return x


def loop_then_matmul():
    loop()
    return BIG @ BIG


def one_line_changes_shape():
    for turn in range(2 * TURNS):
        (BIG if turn == 222 else X).cos()


def forward_and_backward():
    x = X
    for turn in range(TURNS // 2):
        x = LAYERS(x) + BIG[turn, :16]
    x.sum().backward()
    LAYERS.zero_grad()


def in_inference_mode():
    with torch.inference_mode():
        for _ in range(TURNS):
            LAYERS(X[None]).sum().item()


def in_autocast():
    with torch.autocast("cpu"), torch.no_grad():
        for _ in range(TURNS):
            LAYERS(X[None])


def sized_by_data_and_aliased():
    for turn in range(TURNS):
        torch.arange(0, 1.0 + (turn == 99))
        X * (X if turn == 120 else BIG[0, :16])


def writes_by_index_then_by_mask():
    out, indices = torch.zeros(16), torch.arange(16)
    for _ in range(4 * TURNS):
        out[indices] = X
    for turn in range(16):
        out.index_put_((indices < turn,), X[0], accumulate=True)


def keeps_its_results():
    return [X.cos() for _ in range(2 * TURNS)]


def in_forward_mode():
    """The tangent of a constant is a tensor of zeros that has no memory."""
    for _ in range(TURNS // 3):
        torch.func.jvp(lambda x: x * BIG[0, :16], (X,), (X,))


def counts_in(report):
    operators = Counter()
    for row in report.operators:  # A busy machine can change a regime, and so split a row.
        operators.update({(row.name, row.backward, name): getattr(row, name) for name in ("calls", "bytes")})
    return {
        "totals": (report.flops, report.matmul_flops, report.bytes, report.launches, report.peak_bytes),
        "operators": operators,
        "lines": {
            line.line: (line.flops, line.bytes, line.peak_bytes) for line in report.lines if line.bytes
        },
        "modules": {module.name: (module.flops, module.bytes) for module in report.modules},
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    "call",
    [
        loop_then_matmul,
        one_line_changes_shape,
        forward_and_backward,
        in_inference_mode,
        in_autocast,
        sized_by_data_and_aliased,
        writes_by_index_then_by_mask,
        keeps_its_results,
    ],
)
def test_a_skimmed_call_has_the_counts_of_one_that_is_traced_in_full(call, monkeypatch):
    monkeypatch.setattr("brrrlab.engine.instruments.MOST_OPERATORS_IN_DETAIL", 0)
    evidence = evidence_of(call)
    skimmed, full = diagnosis.diagnose(evidence), diagnosis.diagnose(evidence_of(call, most_in_full=10**6))
    assert skimmed.untraced_operators > skimmed.launches / 2 and full.untraced_operators == 0
    assert counts_in(skimmed) == counts_in(full)
    assert skimmed.floor_s == pytest.approx(full.floor_s)
    assert sum(skimmed.phases.values()) == pytest.approx(skimmed.wall_s)
    # The profiler really was off, and what it did record is exactly what is listed.
    assert [id(span.op) for span in evidence.trace.host if span.op] == [id(op) for op in evidence.count.ops]
    assert not any(span.name.startswith(("brrrlab", "Python")) for span in evidence.trace.host)


def test_tensors_without_memory_are_counted():
    skimmed, full = count_of(in_forward_mode)[0], count_of(in_forward_mode, most_in_full=10**6)[0]
    assert skimmed.steps and (skimmed.flops, skimmed.bytes) == (full.flops, full.bytes) > (0, 0)


def test_a_late_matmul_is_traced_itself_with_the_call_that_it_is_part_of():
    evidence = evidence_of(loop_then_matmul)
    [matmul] = [span for span in evidence.trace.host if span.op and span.op.matmul_flops]
    assert [span.name for span in matmul.lineage] == ["aten::mm", "aten::matmul"] and matmul.op.calls == 1


def test_a_handwritten_kernel_in_each_turn_is_skimmed_with_the_rest(monkeypatch):
    monkeypatch.setattr(Kernel, "__call__", lambda *_: None)  # There is no GPU to launch it on.
    kernel = Kernel('extern "C" __global__ void halve(float* x) {}', "halve")

    def call():
        for turn in range(2 * TURNS):
            kernel(1, 1, [BIG if turn == 222 else X.cos()])

    count, full = evidence_of(call).count, count_of(call, most_in_full=10**6)[0]
    launches = [op for op in count.ops if op.handwritten]
    assert count.steps and len(launches) < TURNS and sum(op.calls for op in launches) == 2 * TURNS
    assert count.bytes == full.bytes and [op.calls for op in launches if op.bytes == BIG.nbytes] == [1]


def test_a_loop_that_branches_by_chance_is_traced_as_it_was_counted():
    def call():
        for _ in range(2 * TURNS):
            (X.cos if random.random() + np.random.rand() < 1 else X.sin)()

    assert evidence_of(call).count.steps


def test_the_first_turn_of_a_loop_stands_for_no_other():
    count, _ = count_of(loop)
    assert [op.calls > 1 for op in count.ops[:4]] == [False, False, True, True]


def test_a_heavy_operator_is_traced_every_time(monkeypatch):
    def call():
        for _ in range(5):
            loop(TURNS // 2)
            BIG.cos()

    monkeypatch.setattr(skimming, "HEAVY_BYTES", BIG.nbytes)
    count, _ = count_of(call)
    assert count.steps and [op.calls for op in count.ops if op.name == "aten::cos"] == [1] * 5


def test_a_pause_amid_the_repeats_is_traced_once_and_blamed_on_its_line():
    def call():
        for turn in range(2 * TURNS):
            X.cos()
            if turn == 150:
                time.sleep(0.09)

    report = diagnosis.diagnose(evidence_of(call))
    assert report.untraced_operators
    sleeping = call.__code__.co_firstlineno + 4
    assert ("python_work", sleeping) in [(found.kind, found.line) for found in report.findings]


@pytest.mark.parametrize("growth", [0, 1])
def test_an_interruption_of_the_traced_call_is_not_multiplied(growth):
    pauses_s = iter([0, 0, 0.05])
    sizes = [4000 + growth * turn for turn in range(2 * TURNS)]

    def call():
        pause_s = next(pauses_s)
        for turn, size in enumerate(sizes):
            if turn == 3 and pause_s:
                time.sleep(pause_s)
            BIG.view(-1)[:size].cos()

    count = evidence_of(call).count
    assert count.ops[3].calls == 1 and sum(op.calls for op in count.ops) == 2 * TURNS
    assert count.flops == sum(sizes)


def test_what_untraced_steps_made_does_not_pass_for_an_older_tensor():
    def call():
        for made in keeps_its_results():
            made.sin()

    count, _ = count_of(call)
    written = {access.storage for op in count.ops for access in op.writes}
    reads = [op.reads for op in count.ops if op.name == "aten::sin"]
    assert () in reads and all(access.storage in written for each in reads for access in each)


def test_the_report_says_what_is_estimated_and_its_timeline_covers_the_call():
    evidence = evidence_of(loop_then_matmul)
    report = Report.model_validate_json(diagnosis.diagnose(evidence).model_dump_json())
    [note] = [note for note in report.notes if "estimates" in note]
    assert f"Only {301 - report.untraced_operators} of the 301 operators were traced" in note
    assert note in report_text.describe(report, DEVICE)

    names = [report.timeline.names[bar.name] for bar in report.timeline.spans if not bar.depth]
    untraced = [int(name.split()[2]) for name in names if name.startswith("not traced")]
    assert sum(untraced) == report.untraced_operators
    assert len(names) - len(untraced) == 301 - report.untraced_operators and names[-1] == "aten::matmul"


def test_a_call_within_the_limit_is_counted_as_ever():
    count, locator = count_of(loop, most_in_full=2 * TURNS)
    ordinary = counting.count(loop, locator)
    assert not count.steps and count.input_bytes == ordinary.input_bytes
    assert [(op.name, op.calls, op.site, len(op.reads)) for op in count.ops] == [
        (op.name, 1, op.site, 1) for op in ordinary.ops
    ]


def test_a_call_that_keeps_meeting_far_different_shapes_is_not_skimmed():
    def call():
        for rows, columns in itertools.product([1, 2, 4, 8, 16, 32], repeat=2):
            BIG[:rows, :columns].cos()
            loop(2)

    count, _ = count_of(call)
    assert not count.steps and len(count.ops) == 36 * 5


def grows_by_cat():
    rows = BIG[:200]
    for _ in range(2 * TURNS):
        rows = torch.cat([rows, BIG[:1]])


def decodes_without_a_cache():
    tokens = torch.zeros(400, 384)
    for length in range(200, 200 + TURNS):
        tokens[length] = (tokens[:length] @ BIG)[-1]


def writes_through_masks():
    out, indices = torch.zeros(1000), torch.arange(1000)
    for turn in range(2 * TURNS):
        out.index_put_((indices < 500 + turn * 37 % 100,), X[0], accumulate=True)


@pytest.mark.slow
@pytest.mark.parametrize("call", [grows_by_cat, decodes_without_a_cache, writes_through_masks])
def test_sizes_that_drift_are_skimmed_and_their_totals_kept(call):
    skimmed, full = count_of(call)[0], count_of(call, most_in_full=10**6)[0]
    assert len(skimmed.ops) < len(full.ops) / 2 and sum(op.calls for op in skimmed.ops) == len(full.ops)
    assert (skimmed.flops, skimmed.matmul_flops) == (full.flops, full.matmul_flops)
    assert skimmed.bytes == pytest.approx(full.bytes, abs=len(full.ops))  # Each mean is a whole number.


def test_an_example_stands_only_for_steps_of_its_own_layout_and_nearly_its_size():
    def call():
        for turn in range(2 * TURNS):
            {100: BIG[:64, :64].T, 200: BIG[:72, :64]}.get(turn, BIG[:64, :64]).sum(0)

    count, _ = count_of(call)
    odd = [op for op in count.ops if (op.shapes, op.strides) != (((64, 64),), ((384, 1),))]
    assert count.steps and [op.calls for op in odd] == [1, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("call", "kind", "turns"),
    [(grows_by_cat, "growing_cat", 2 * TURNS - 1), (decodes_without_a_cache, "recomputed_prefix", TURNS)],
)
def test_the_faults_of_a_growing_loop_are_found_though_it_is_skimmed(call, kind, turns):
    evidence = evidence_of(call)
    evidence.wall_s = sum(span.op.calls * span.duration_s for span in evidence.trace.host if span.op)
    report = diagnosis.diagnose(evidence)
    [found] = [found for found in report.findings if found.kind == kind]
    assert report.untraced_operators and found.turns == turns
    if kind == "growing_cat":
        assert found.result_bytes == pytest.approx((200 + 2 * TURNS) * BIG[0].nbytes, rel=0.1)


@pytest.mark.slow
def test_a_cat_that_starts_with_empty_pieces_is_diagnosed():
    """A detector that has found nothing yet joins nothing to nothing."""

    def call():
        rows = BIG[:0]
        for found in [0, 0, 0, 384] + [1] * TURNS:
            rows = torch.cat([rows, BIG[:found]])

    report = diagnosis.diagnose(evidence_of(call))
    assert report.untraced_operators and report.launches == 4 + TURNS


@pytest.mark.parametrize("change", [-10, 10])
def test_a_call_that_differs_from_the_counted_one_is_traced_in_full(change):
    turns = itertools.chain([TURNS, TURNS], itertools.repeat(TURNS + change))
    report = diagnosis.diagnose(evidence_of(lambda: loop(next(turns))))
    assert (report.untraced_operators, report.launches) == (0, 2 * (TURNS + change))


@pytest.mark.slow
def test_dynamo_compiles_nothing_of_ours_in_either_pass():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    @torch.compile(backend=backend)
    def step(x):
        x = x.cos()
        torch._dynamo.graph_break()
        return x.sin()

    def call():
        for _ in range(TURNS):
            step(X)

    report = diagnosis.diagnose(evidence_of(call))
    assert report.untraced_operators and report.launches == 2 * TURNS and len(graphs) == 2


def test_recording_is_switched_back_on_after_an_error():
    turns = iter([TURNS, TURNS, 80])

    def call():
        if (now := next(turns)) != TURNS:
            loop(now)
            raise ValueError("the third call fails")
        loop()

    with pytest.raises(ValueError, match="third call"):
        evidence_of(call)
    assert diagnosis.diagnose(evidence_of(loop, most_in_full=10**6)).launches == 2 * TURNS


@pytest.mark.slow
def test_very_many_tiny_operators_do_not_hide_a_matmul_from_a_confined_runner(supervisor):
    source = """\
        import torch
        def inputs(device): return torch.rand(16), torch.rand(512, 512)
        def run(x, big):
            for _ in range(40_000): x = x.neg()
            return big @ big
    """
    report = diagnose(supervisor, source).reports[0]
    assert report.launches == 40_001 and report.untraced_operators > 30_000
    assert {line.line: line.flops for line in report.lines if line.flops} == {4: 16 * 40_000, 5: 2 * 512**3}
    assert regimes(report) == {"aten::neg": "overhead", "aten::mm": "compute"}


def test_a_stretch_stands_for_its_parts_each_times_its_weight():
    sampling = Sampling()
    for end_s, weight in [(1, 10), (3, 0), (4, 1)]:
        sampling.extend(end_s, weight)
    assert (sampling.whole_s(0.5, 3.5), sampling.traced_s(0.5, 3.5)) == (5.5, 1)
    assert [sampling.weight_at(time_s) for time_s in (0.5, 1, 2, 5)] == [10, 10, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tf32_off", "upload_then_compute", "cat_in_loop"])
def test_on_a_gpus_trace_an_operator_weighs_as_many_calls_as_it_stands_for(name):
    once, tenfold = (saved_evidence.load(saved_evidence.FOLDER / f"{name}.json.gz") for _ in range(2))
    tenfold.wall_s *= 10
    for op in tenfold.count.ops:
        op.calls = 10
    end_s = tenfold.trace.duration_s
    tenfold.trace.sampling = Sampling([Untraced(end_s, end_s, 9 * len(tenfold.count.ops))])
    tenfold.trace.sampling.extend(end_s, 10)

    def figures(report):
        first, kernel = report.findings[0], report.kernels[0]
        return [report.busy_s, report.launches, first.time_s, kernel.calls, kernel.time_s, report.floor_s]

    expected = [10 * figure for figure in figures(diagnosis.diagnose(once))]
    assert figures(diagnosis.diagnose(tenfold)) == pytest.approx(expected, rel=0.01)
