"""Runs one of a lab's experiments, point by point."""

import sys
from collections.abc import Iterator
from pathlib import Path

import torch

from labs import expressions, fit, loader, params, python_source
from labs.protocol import Event, ExperimentJob, Measured, Missed, Phase
from labs.results import Device, Gap, Point, Scalar
from labs.vocabulary import device_names
from worker.engine import counting, failures, sources
from worker.engine.counting.traffic import tensors_in
from worker.engine.failures import Refusal
from worker.engine.timing import Call, Timer

Values = dict[str, Scalar]


class Sweep:
    def __init__(self, job: ExperimentJob, device: Device, scratch: Path) -> None:
        self.device = device
        self.experiment = loader.parse(job.slug, job.files).experiments[job.experiment]
        values = params.resolve(self.experiment, job.params, device.kind)
        fit.require(self.experiment, values, device)
        self.points = params.points(self.experiment, values)
        self.files = sources.write(scratch, job.files)
        sys.path.insert(0, str(scratch))
        try:
            self.code = getattr(sources.load(scratch / python_source.FILE), job.experiment)
        except Exception as error:
            raise Refusal(failures.explain(error, self.files)) from None

    def run(self) -> Iterator[Event]:
        """A failure ends its variant's sweep. The points before it, and the other variants, stand."""
        timer = Timer(self.device)
        for name, variant in self.experiment.variants.items():
            for values in self.points:
                if variant.only_if and not self._formula(variant.only_if, values):
                    yield Missed(gap=Gap(variant=name, params=values, reason=variant.otherwise, failed=False))
                    continue
                yield Phase(text=f"Preparing and timing {self._title(name, values)}"[:200])
                try:
                    yield Measured(point=self._measure(timer, name, values))
                except Exception as error:
                    reason = failures.explain(error, self.files)
                    yield Missed(gap=Gap(variant=name, params=values, reason=reason, failed=True))
                    break

    def _title(self, name: str, values: Values) -> str:
        sweep = self.experiment.sweep
        return self.experiment.variants[name].label + (f", {sweep} = {values[sweep]}" if sweep else "")

    def _formula(self, source: str, values: Values) -> float:
        return expressions.evaluate(source, values | device_names(self.device))

    def _build(self, name: str, values: Values) -> Call:
        call: Call = self.code.build(name, torch.device(self.device.kind), values)
        _require_finite(call())  # The first call also compiles, so that no timed one does.
        return call

    def _measure(self, timer: Timer, name: str, values: Values) -> Point:
        variant = self.experiment.variants[name]
        call = self._build(name, values)
        timing = timer.measure(call)
        counted = not (variant.flops and variant.bytes)
        count = counting.count(call) if counted or variant.kernels else counting.Count()
        if variant.kernels and len(count.ops) != (expected := self._formula(variant.kernels, values)):
            raise Refusal(
                f"This should be {expected} kernel(s) and ran as {len(count.ops)}, so its time misleads. "
                "Check that compiling is not switched off on the worker (TORCHDYNAMO_DISABLE)."
            )
        return Point(
            **dict(timing),
            variant=name,
            params=values,
            flops=self._formula(variant.flops, values) if variant.flops else count.flops,
            bytes=self._formula(variant.bytes, values) if variant.bytes else count.bytes,
            counted=counted,
        )


def _require_finite(output: object) -> None:
    for tensor in tensors_in(output):
        if tensor.is_floating_point() and tensor.element_size() > 1 and tensor.numel():
            if not all(bound.isfinite() for bound in tensor.detach().aminmax()):
                raise Refusal("The result overflowed or is not a number, and such values time differently.")
