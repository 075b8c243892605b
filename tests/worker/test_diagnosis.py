"""The diagnosis, on a real GPU's traces (`python -m benchmarks.verdicts --save`) and made-up CPU ones."""

import gzip
import json
from pathlib import Path

import pytest

from brrrlab.core.errors import UserError
from brrrlab.engine.counting import Count, Op
from brrrlab.engine.diagnosis import Evidence, diagnose
from brrrlab.engine.profiling import trace
from brrrlab.measurement import chrome_trace, physics
from brrrlab.measurement.advice import advise
from brrrlab.measurement.results import Device

SAVED = json.loads(gzip.decompress((Path(__file__).parents[1] / "samples/traces.json.gz").read_bytes()))


def evidence_of(name):
    saved = SAVED["workloads"][name]
    ops = [Op(**op | {"shapes": tuple(map(tuple, op["shapes"]))}) for op in saved["count"]["ops"]]
    count = Count(**saved["count"] | {"ops": ops})
    return Evidence(Device(**SAVED["device"]), saved["wall_s"], count, trace.read(saved["events"], ops))


def test_the_verdicts_match_the_labels_without_counters():
    wrong = [
        name
        for name, saved in SAVED["workloads"].items()
        if diagnose(evidence_of(name)).verdict != saved["label"]
    ]
    # The counters see a download into pageable memory as an idle GPU, and label it overhead.
    assert wrong == ["download_pageable"]


@pytest.mark.parametrize("name", SAVED["workloads"])
def test_busy_time_is_the_union_of_the_profilers_own_kernels_and_copies(name):
    """Worked out here from the raw events, with none of the engine's code."""
    events = SAVED["workloads"][name]["events"]
    window = next(e for e in events if e["name"] == trace.WINDOW and e["cat"] == "user_annotation")
    launched = {
        event["args"]["correlation"]
        for event in events
        if event["cat"].startswith("cuda_") and 0 <= event["ts"] - window["ts"] < window["dur"]
    }
    busy_us, until_us = 0, 0
    for event in sorted(events, key=lambda event: event["ts"]):
        if (
            event["cat"] in ("kernel", "gpu_memcpy", "gpu_memset")
            and event["args"]["correlation"] in launched
        ):
            start_us = event["ts"] - window["ts"] + 1e6
            busy_us += max(0, start_us + event["dur"] - max(start_us, until_us))
            until_us = max(until_us, start_us + event["dur"])
    evidence = evidence_of(name)
    evidence.wall_s = 1000  # So that the wall time does not cap it.
    assert diagnose(evidence).busy_s == pytest.approx(busy_us / 1e6, rel=1e-6)


def test_an_empty_trace_is_an_error_and_not_overhead():
    evidence = evidence_of("rmsnorm_by_hand")
    evidence.trace.device.clear()
    with pytest.raises(UserError, match="recorded nothing"):
        diagnose(evidence)


def test_overlapping_kernels_are_not_counted_twice():
    evidence = evidence_of("mlp_bf16")
    longest_s = max(span.duration_s for span in evidence.trace.device)
    for span in evidence.trace.device:
        span.start_s = 0
    assert diagnose(evidence).busy_s == pytest.approx(longest_s)


def test_time_that_the_trace_does_not_show_stays_unexplained():
    evidence = evidence_of("mlp_bf16")
    evidence.wall_s *= 10
    report = diagnose(evidence)
    assert report.verdict == "mixed" and report.split_s["unexplained"] > 0.8 * report.wall_s


def test_with_no_work_for_the_device_a_slower_call_is_still_overhead():
    evidence = evidence_of("mlp_bf16")
    evidence.count = Count()
    evidence.trace = trace.Trace(evidence.wall_s / 10, [], [])
    report = diagnose(evidence)
    assert report.verdict == "overhead" and report.split_s["overhead"] == pytest.approx(report.wall_s)


def test_the_most_to_gain_follows_the_evidence():
    gains = {name: diagnose(evidence_of(name)).most_gain for name in SAVED["workloads"]}
    assert 2 < gains["rmsnorm_by_hand"] < 3  # Five passes over the tensor could be two.
    assert gains["compiled_gelu"] < 1.2 and gains["mlp_bf16"] < 1.3
    assert gains["matmul_fp32"] > 5


def test_cures_follow_the_evidence():
    def cures(name):
        return " ".join(advise(diagnose(evidence_of(name)), on_gpu=True).cures)

    assert "bf16" in cures("matmul_fp32") and "bf16" not in cures("mlp_bf16")
    assert "Pin" in cures("upload_pageable") and "Pin" not in cures("upload_each_step")
    assert "Fuse" in cures("rmsnorm_by_hand") and "Fuse" not in cures("compiled_gelu")


def test_mfu_uses_the_dense_datasheet_peak_or_else_the_measured_ceiling():
    evidence = evidence_of("mlp_bf16")
    rate = 2 * 2 * 8192 * 4096 * 16384 / evidence.wall_s
    assert diagnose(evidence).mfu == pytest.approx(rate / 989.4e12)
    evidence.device = evidence.device.model_copy(update={"name": "An unknown card"})
    report = diagnose(evidence)
    assert report.mfu == pytest.approx(rate / evidence.device.ceilings["bf16"])
    assert report.verdict == "compute" and "measured ceiling" in report.mfu_basis


def test_without_counters_gauges_are_estimates_or_absent():
    evidence = evidence_of("one_row_softmax")
    evidence.readings = {"gpu_util": 0.99}
    gauges = {gauge.label: gauge for gauge in diagnose(evidence).gauges}
    assert gauges["GPU-Util"].source == "measured"
    assert gauges["SM activity"].source == "estimate" and gauges["SM activity"].value < 0.02
    assert (gauges["Tensor core activity"].source, gauges["Tensor core activity"].value) == (
        "unavailable",
        None,
    )


def test_the_chrome_trace_joins_each_launch_to_its_kernel():
    events = chrome_trace.export(diagnose(evidence_of("rmsnorm_by_hand")).timeline)["traceEvents"]
    starts, ends = ({event["id"] for event in events if event["ph"] == phase} for phase in "sf")
    assert starts == ends and len(ends) >= 5


def replayed(flops, read_bytes, durations_us):
    """A made-up trace of a CUDA graph of matmul kernels, each with a block for every other SM."""
    op = Op("CUDA graph", "other", flops, read_bytes=read_bytes, dtype="float16", on_gpu=True)
    op.uncounted, op.counted_eagerly = "counted as the eager code", True
    launch = trace.Span("cudaGraphLaunch", "cuda_runtime", 1, 0, 1e-6, {}, op=op)
    spans, now_s = [], 1e-6
    for duration_us in durations_us:
        spans.append(trace.Span("gemm", "kernel", 7, now_s, duration_us / 1e6, {"grid": [66, 1, 1]}))
        spans[-1].parent, now_s = launch, spans[-1].end_s
    return Evidence(Device(**SAVED["device"]), now_s, Count([op]), trace.Trace(now_s, [launch], spans))


@pytest.mark.parametrize(
    ("flops", "read_bytes", "durations_us", "verdict"),
    [
        (84e6, 11e6, [3] * 20, "underfilled"),
        (84e6, 150e6, [3] * 20, "bandwidth"),
        (1e9, 300e6, [50] * 20, "bandwidth"),
        (50e9, 20e6, [1000, *[2] * 100], "compute"),
    ],
)
def test_a_replay_is_judged_by_the_work_of_the_code_that_it_captured(
    flops, read_bytes, durations_us, verdict
):
    report = diagnose(replayed(flops, read_bytes, durations_us))
    assert (report.verdict, report.notes) == (verdict, [])


def on_a_cpu(op, durations_us, wall_us):
    """A made-up trace of calls of one operator, 3 µs apart."""
    ceilings = {"launch": 1e-6, "memory": 2e10, "fp32": 1e11, "matmul_fp32": 1e11}
    device = Device(**SAVED["device"] | {"kind": "cpu", "ceilings": ceilings})
    spans, now_s = [], 0
    for duration_us in durations_us:
        spans.append(trace.Span(op.name, "cpu_op", 1, now_s, duration_us / 1e6, {}, op=op))
        now_s = spans[-1].end_s + 3e-6
    return Evidence(device, wall_us / 1e6, Count([op] * len(spans)), trace.Trace(now_s, spans, []))


@pytest.mark.parametrize(
    ("op", "durations_us"),
    [
        (Op("aten::add", "pointwise", read_bytes=32), [5] * 199 + [4000]),
        (Op("aten::add", "pointwise", read_bytes=32), [4000]),
        (Op("aten::add", "pointwise", read_bytes=16_000), [400, 6, 6, 900, 6]),
        (Op("aten::sort", "other", read_bytes=64, uncounted="no formula"), [10, 4000]),
    ],
)
def test_an_interrupted_tiny_operator_is_still_overhead(op, durations_us):
    report = diagnose(on_a_cpu(op, durations_us, wall_us=4 * len(durations_us)))
    assert report.verdict == "overhead" and report.busy_s == 0


def test_a_small_operator_that_is_always_slow_is_not_overhead():
    op = Op("aten::_linalg_svd", "other", read_bytes=500, uncounted="no formula")
    assert diagnose(on_a_cpu(op, [300, 310, 305], wall_us=920)).verdict == "compute"


MATMUL = Op("aten::mm", "matmul", matmul_flops=1e8, read_bytes=10**6)  # 1 ms of arithmetic, 50 µs of traffic.
ADD = Op("aten::add", "pointwise", other_flops=1e6, instructions=1e6, read_bytes=2 * 10**7)  # The reverse.
ALL_REDUCE = Op("ring::all_reduce", "transfer", read_bytes=10**6)


@pytest.mark.parametrize(
    ("calls", "traced_ms", "wall_ms", "split_ms", "verdict"),
    [
        ([(MATMUL, 0, 9)], 10, 10, {"compute": 9, "overhead": 1}, "compute"),
        ([(ADD, 0, 3), (ADD, 4, 3)], 10, 10, {"bandwidth": 6, "overhead": 4}, "bandwidth"),
        ([(ALL_REDUCE, 1, 8)], 10, 10, {"communication": 8, "overhead": 2}, "communication"),
        # The profiler slowed Python, so its gaps shrink to fit the wall time, and the operator does not.
        ([(MATMUL, 0, 6)], 20, 10, {"compute": 6, "overhead": 4}, "compute"),
        # The timed calls were slower than the traced one, for no reason that the trace shows.
        ([(MATMUL, 0, 4)], 5, 10, {"compute": 4, "overhead": 1, "unexplained": 5}, "mixed"),
        # Short of a majority, the largest share needs a clear lead.
        (
            [(MATMUL, 0, 4.5), (ADD, 5, 3)],
            10,
            10,
            {"compute": 4.5, "bandwidth": 3, "overhead": 2.5},
            "compute",
        ),
        ([(MATMUL, 0, 4.5), (ADD, 5, 4)], 10, 10, {"compute": 4.5, "bandwidth": 4, "overhead": 1.5}, "mixed"),
    ],
)
def test_the_split_and_the_verdict_by_a_controlled_clock(calls, traced_ms, wall_ms, split_ms, verdict):
    evidence = on_a_cpu(MATMUL, [], wall_us=1000 * wall_ms)
    evidence.count = Count([op for op, _, _ in calls])
    spans = [trace.Span(op.name, "cpu_op", 1, at / 1e3, ms / 1e3, {}, op=op) for op, at, ms in calls]
    evidence.trace = trace.Trace(traced_ms / 1e3, spans, [])
    report = diagnose(evidence)
    found_ms = {regime: 1e3 * time_s for regime, time_s in report.split_s.items() if time_s > 1e-12}
    assert found_ms == pytest.approx(split_ms) and report.verdict == verdict


def test_a_collective_on_the_host_is_not_told_to_move_to_the_gpu():
    for op, is_told in ((ADD, True), (ALL_REDUCE, False)):
        span = trace.Span(op.name, "cpu_op", 1, 0, 0.009, {}, op=op)
        report = diagnose(
            Evidence(Device(**SAVED["device"]), 0.01, Count([op]), trace.Trace(0.01, [span], []))
        )
        assert any("Nothing ran on the GPU" in note for note in report.notes) == is_told


@pytest.mark.parametrize(("tensor", "dram", "verdict"), [(0.35, 0.44, "compute"), (0.05, 0.7, "bandwidth")])
def test_the_kernels_of_a_replay_with_unknown_flops_get_regimes_of_their_own(tensor, dram, verdict):
    """The first readings are an H100's, of a graphed training step. The second are like those of decoding."""
    op = Op("CUDA graph", "other", on_gpu=True, uncounted="a replay hides the operators inside it")
    launch = trace.Span("cudaGraphLaunch", "cuda_runtime", 1, 0, 1e-6, {}, op=op)
    kernels = [
        trace.Span("nvjet_tst_128x256", "kernel", 7, 0, 0.006, {}, parent=launch),
        trace.Span("triton_poi_fused_gelu_0", "kernel", 7, 0.006, 0.003, {}, parent=launch),
    ]
    evidence = Evidence(Device(**SAVED["device"]), 0.01, Count([op]), trace.Trace(0.01, [launch], kernels))
    evidence.readings = {"tensor_activity": tensor, "dram_activity": dram}
    report = diagnose(evidence)
    assert [kernel.regime for kernel in report.kernels] == [verdict, "bandwidth"]
    assert report.verdict == verdict and "most_gain" in physics.doubts(report)
