"""Scores the findings on slow programs whose causes are known, and times each diagnosis.

    python -m benchmarks.findings [--save FOLDER] [NAME or FILE ...]

`--save` writes the evidence that the tests diagnose where there is no GPU. A FILE is diagnosed, not scored.
"""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from pathlib import Path

from brrrlab.engine import calibration, devices, diagnosis
from brrrlab.engine.timing import no_garbage_collection
from brrrlab.measurement import physics
from brrrlab.measurement.report import MAX_OWN_SPANS
from brrrlab.measurement.results import Device
from labs.protocol import Missed, WorkloadJob
from tests import saved_evidence, slow_cases
from worker import settings
from worker.measuring.budget import CALLS, FIXED_COST_S
from worker.process import fork_server
from worker.tasks import workloads

TIME_LIMIT_S = 120
# Notes when `inputs` has returned.
STOPWATCH = """
def inputs(device, inputs=inputs):
    import time, torch
    made = inputs(device)
    if device.type == "cuda":
        torch.cuda.synchronize()
    globals()["inputs_done_at"] = time.perf_counter()
    return made
"""


def prepared_device() -> Device:
    device = calibration.calibrated(devices.describe("auto"), settings.load().cache, False, lambda text: None)
    devices.prepare(device)
    return device


def _diagnose(case: slow_cases.Case, save_in: Path | None) -> None:
    """Exits with 0 if the report is right."""
    terminal = os.fdopen(os.dup(1), "w", buffering=1)  # The runner silences the usual one.
    sys.stderr = terminal
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.py"
        path.write_text(case.source + STOPWATCH)
        runner, sweep = workloads.prepare(
            WorkloadJob(source=case.source), path, prepared_device(), counters=True
        )
        for event in runner.time(sweep):
            if isinstance(event, Missed):
                sys.exit(f"{case.name}: {event.gap.reason}")
        with no_garbage_collection():
            evidence = runner.evidence(sweep[0], runner.timed[0])
            report = diagnosis.diagnose(evidence, MAX_OWN_SPANS)
    cost_s = time.perf_counter() - sys.modules["brrrlab_case"].inputs_done_at
    allowed_s = FIXED_COST_S + CALLS * report.wall_s

    is_right = case.is_right(report)
    mark = "right" if is_right else "WRONG"
    summary = f"{case.name}: {report.verdict}, {report.wall_s * 1e3:.2f} ms"
    if case.name in slow_cases.cases():
        summary = f"{mark} {summary}"
    print(f"{summary}; cost {cost_s:.1f} of {allowed_s:.1f} s", *physics.doubts(report), file=terminal)
    for finding in report.findings[:3]:
        print(f"    {finding.time_s / report.wall_s:4.0%} {finding.kind}, line {finding.line}", file=terminal)
    if save_in:
        saved_evidence.save(evidence, save_in / f"{case.name}.json.gz")
    sys.exit(0 if is_right else 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path)
    parser.add_argument("names", nargs="*")
    arguments = parser.parse_args()
    known = slow_cases.cases()
    chosen = []
    for name in arguments.names or known:
        chosen.append(known.get(name) or slow_cases.Case(Path(name).stem, Path(name).read_text(), [], []))

    # Each case gets a process of its own, as in the product. Forks share these slow imports.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Or looking for a GPU would spoil it for the forks.
    fork_server.warm_up("auto")
    scores: dict[str, list[bool]] = {"programs": [], "fixed versions": []}
    for case in chosen:
        process = multiprocessing.get_context("fork").Process(target=_diagnose, args=(case, arguments.save))
        process.start()
        process.join(TIME_LIMIT_S)
        process.kill()
        if case.name in known:
            scores["fixed versions" if case.is_fixed else "programs"].append(process.exitcode == 0)
    for group, results in scores.items():
        print(f"{sum(results)} of {len(results)} {group} right")


if __name__ == "__main__":
    main()
