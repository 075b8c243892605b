"""Times the diagnosis of long loops of tiny operators, from the end of `inputs` to the report.

python -m benchmarks.long_calls [--program NAME] [OPERATORS ...]
"""

import argparse
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.findings import STOPWATCH, prepared_device
from labs.protocol import Missed, Reported, WorkloadJob
from worker.measuring.budget import CALLS, FIXED_COST_S
from worker.process import fork_server
from worker.tasks import workloads

INPUTS = """
import torch
def inputs(device):
    return torch.rand(16, device=device), torch.full((16,), 0.5, device=device, requires_grad=True)
"""
# Each runs about OPERATORS operators.
PROGRAMS = {
    # On a CPU, a Python number is cast to a tensor, which gives the profiler four more events to record.
    "numbers": """
def run(x, w):
    for _ in range(OPERATORS // 2):
        x = x * 0.5 + 1
    return x
""",
    "tensors": """
def run(x, w):
    w = w.detach()
    for _ in range(OPERATORS // 2):
        x = x * w + w
    return x
""",
    "backward": """
def run(x, w):
    for _ in range(OPERATORS // 8):
        x = torch.cos(x * w)
    x.sum().backward()
""",
    # What comes only once, and late, must still be found.
    "late_matmul": """
def run(x, w):
    w = w.detach()
    for _ in range(OPERATORS // 2):
        x = x * w + w
    big = x.repeat(8192, 512) if x.is_cuda else x.repeat(2048, 128)
    return big @ big
""",
    "reading_back": """
def run(x, w):
    w = w.detach()
    for _ in range(OPERATORS // 4):
        x = x * w + w
        x.sum().item()
    return x
""",
    # One of its shapes never repeats.
    "growing": """
def run(x, w):
    w = w.detach()
    rows = x[None]
    for _ in range(OPERATORS // 100):
        for _ in range(49):
            x = x * w + w
        rows = torch.cat([rows, x.cos()[None]])
    return rows
""",
    "uploading": """
def run(x, w):
    w = w.detach()
    for turn in range(OPERATORS // 4):
        x = (x * w + w) * torch.tensor([1 / (turn + 1)], device=x.device)
    return x
""",
    # It needs a GPU.
    "handwritten": """
import triton, triton.language as tl
@triton.jit
def halve(x):
    at = x + tl.arange(0, 16)
    tl.store(at, tl.load(at) / 2)
def run(x, w):
    w = w.detach()
    for _ in range(OPERATORS // 3):
        x = x * w + w
        halve[(1,)](x)
    return x
""",
    "layers": """
def inputs(device):
    layers = [layer for _ in range(100) for layer in (torch.nn.Linear(16, 16), torch.nn.Tanh())]
    return torch.nn.Sequential(*layers).to(device), torch.rand(1, 16, device=device)
@torch.no_grad()
def run(model, x):
    for _ in range(OPERATORS // 200):
        x = model(x)
    return x
""",
    # No two calls need run the same operators.
    "by_chance": """
import random
def run(x, w):
    w = w.detach()
    for _ in range(OPERATORS // 2):
        x = (x * w).cos() if random.random() < 0.5 else (x + w).sin()
    return x
""",
}


def _diagnose(program: str, operators: int) -> None:
    terminal = os.fdopen(os.dup(1), "w", buffering=1)  # The runner silences the usual one.
    sys.stderr = terminal
    source = f"OPERATORS = {operators}{INPUTS}{PROGRAMS[program]}{STOPWATCH}"
    device = prepared_device()
    used_before_s = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "case.py"
        path.write_text(source)
        for event in workloads.run(WorkloadJob(source=source), path, device, counters=True):
            if isinstance(event, Missed):
                sys.exit(event.gap.reason)
            if isinstance(event, Reported):
                report = event.report
    cost_s = time.perf_counter() - sys.modules["brrrlab_case"].inputs_done_at
    used_s = time.process_time() - used_before_s
    peak_gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    findings = ", ".join(f"{found.kind} at line {found.line}" for found in report.findings)
    print(
        f"{program}, {report.launches:,} operators on the {device.kind.upper()}: call {report.wall_s:.2f} s, "
        f"cost {cost_s:.1f} of {FIXED_COST_S + CALLS * report.wall_s:.1f} s, "
        f"processor time {used_s:.1f} s, {peak_gib:.1f} GiB, {report.untraced_operators:,} not traced, "
        f"{report.verdict}: {findings}",
        file=terminal,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", choices=PROGRAMS, default="numbers")
    parser.add_argument("operators", nargs="*", type=int, default=[25_000, 50_000, 100_000, 200_000])
    arguments = parser.parse_args()

    # Each size gets a process of its own, as in the product. Forks share these slow imports.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Or looking for a GPU would spoil it for the forks.
    fork_server.warm_up("auto")
    for operators in arguments.operators:
        process = multiprocessing.get_context("fork").Process(
            target=_diagnose, args=(arguments.program, operators)
        )
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(f"The diagnosis of {operators:,} operators ended with status {process.exitcode}.")


if __name__ == "__main__":
    main()
