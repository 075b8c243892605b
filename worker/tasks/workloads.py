"""Turns a file with `inputs(device)` and `run(*inputs)` into the cases to measure."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType

import torch
from torch.utils._pytree import tree_leaves

from brrrlab.engine import modes
from brrrlab.engine.backends.cuda.graphs import Graphed
from brrrlab.engine.backends.cuda.replay import CALLS_TO_FIRST_REPLAY
from brrrlab.engine.counting.traffic import tensors_in
from brrrlab.engine.sites import Locator
from brrrlab.engine.timing import Call
from brrrlab.measurement.operators import TRACE_ALL
from brrrlab.measurement.results import Device, Scalar
from labs.protocol import Event, Phase, WorkloadJob
from labs.protocol.workload import ALL_MODES, OWN_FILE, Mode
from worker.ipc.messages import LocalFileTask
from worker.measuring import sources
from worker.measuring.budget import Budget
from worker.measuring.own_code import OwnCodeRunner
from worker.measuring.sweep import SweepCase
from worker.tasks.base import TaskContext

FILE = OWN_FILE
CALLS_BEFORE_COMPARING = CALLS_TO_FIRST_REPLAY
"""Every mode gets as many calls as a CUDA graph needs, in case `run` has state."""
COMPARED_ELEMENTS = 2**20


def run(
    job: WorkloadJob, path: Path, device: Device, counters: bool, project: Sequence[Path] = ()
) -> Iterator[Event]:
    """Code in the `project` folders counts as the user's own too."""
    yield Phase(text="Loading your code")
    runner, cases = prepare(job, path, device, counters, project)
    yield from runner.run(cases)


def prepare(
    job: WorkloadJob, path: Path, device: Device, counters: bool, project: Sequence[Path] = ()
) -> tuple[OwnCodeRunner, list[SweepCase]]:
    locator = Locator({str(path): str(path) if project else FILE}, project)
    runner = OwnCodeRunner(device, locator, counters, alone=job.modes == ["eager"] and not job.sweep)
    runner.earlier_points = job.part.earlier_points if job.part else 0
    points: list[dict[str, Scalar]] = [{job.sweep: size} for size in job.sizes] if job.sweep else [{}]
    cases = []
    for mode in job.modes:
        workload = _Workload(path, device, mode, locator, runner.budget)
        for point in points:
            sizes = [f"{name} = {size}" for name, size in point.items()]
            case = SweepCase(
                variant=mode,
                params=point,
                title=", ".join([ALL_MODES[mode].lower(), *sizes]),
                build=partial(workload.build, point),
                drift=partial(workload.drift, point),
                gauges=point is points[-1],
                left_out="CUDA graphs need a GPU." if mode == "graph" and device.kind != "cuda" else "",
                optional=mode != "eager",
            )
            cases.append(case)
    return runner, cases


class _Workload:
    def __init__(self, path: Path, device: Device, mode: Mode, locator: Locator, budget: Budget) -> None:
        self.device = device
        self.mode = mode
        self.locator = locator
        self.budget = budget
        self.module = _load(path)
        budget.is_lifted = getattr(self.module, TRACE_ALL, False) is True
        # Loaded apart, so that a model which is a global is not trained by both.
        self.as_written = _load(path, prefix="brrrlab_as_written") if mode != "eager" else None
        self.drifts: dict[str, float | None] = {}

    def build(self, point: dict[str, Scalar]) -> Call:
        expected = None
        if self.as_written and str(point) not in self.drifts:
            expected = _settled_output(self._call(self.as_written, "eager", point))
        call = self._call(self.module, self.mode, point)
        if self.as_written is None:
            torch.manual_seed(0)
            call()
            stop_printing()
            return call
        output = _settled_output(call)
        if expected is not None:
            self.drifts[str(point)] = _drift(output, expected)
        return call

    def drift(self, point: dict[str, Scalar]) -> float | None:
        return self.drifts.get(str(point))

    def _call(self, module: ModuleType, mode: Mode, point: dict[str, Scalar]) -> Call:
        self.locator.name_modules([])  # Lets go of the last case's model before the next is made.
        inputs = modes.make_inputs(module.inputs, self.device.kind, point)
        self.budget.restart()
        self.locator.name_modules(tree_leaves(inputs))
        return modes.in_mode(mode, module.run, inputs, self.device.kind, self.device.capability, Graphed)


def _load(path: Path, prefix: str = "brrrlab") -> ModuleType:
    torch.manual_seed(0)
    return sources.load(path, needs=["inputs", "run"], prefix=prefix)


def _settled_output(call: Call) -> list[torch.Tensor]:
    for _ in range(CALLS_BEFORE_COMPARING):
        torch.manual_seed(0)
        output = call()
        stop_printing()
    return [_sample(tensor) for tensor in tensors_in(output)]


def _drift(output: list[torch.Tensor], expected: list[torch.Tensor]) -> float | None:
    """The largest difference from the code as written, as a share of that output's largest value."""
    if not output or [tensor.shape for tensor in output] != [tensor.shape for tensor in expected]:
        return None
    shares = [0.0]
    for moved, base in zip(output, expected, strict=True):
        if (finite := base.isfinite()).any():
            gap = (moved - base)[finite].abs().nan_to_num(nan=1e30).max()
            shares.append(float(gap / base[finite].abs().max().clamp_min(1e-30)))
    return min(max(shares), 1e30)


def _sample(tensor: torch.Tensor) -> torch.Tensor:
    flat = tensor.detach().to_dense().flatten()
    flat = flat[:: 1 + flat.numel() // COMPARED_ELEMENTS]
    return (flat.abs() if flat.is_complex() else flat).to("cpu", torch.float64, copy=True)


def stop_printing() -> None:
    """`run` is about to be called hundreds of times. What it printed the first time is what is shown."""
    sys.stdout.flush()
    with open(os.devnull, "w") as nowhere:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


def _sent_code_task(job: WorkloadJob, context: TaskContext) -> None:
    [path] = sources.write(context.scratch, {FILE: job.source})
    context.errors.own_files.append(path)
    context.emit_all(run(job, Path(path), context.device, context.setting.counters))


def _local_file_task(task: LocalFileTask, context: TaskContext) -> None:
    context.errors.own_files.append(str(task.path))
    sources.enter_project(task.path, task.working_folder)
    project = [task.path.parent, task.working_folder]
    context.emit_all(run(task.job, task.path, context.device, context.setting.counters, project))


TASKS = {WorkloadJob: _sent_code_task, LocalFileTask: _local_file_task}
