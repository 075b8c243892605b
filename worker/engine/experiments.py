"""Turns one of a lab's experiments into the cases to measure."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from labs import authoring, expressions, fit, loader, params, python_source
from labs.protocol import Event, ExperimentJob
from labs.results import Device, Scalar
from labs.schema import Experiment
from labs.vocabulary import device_names
from worker.engine import failures, sources
from worker.engine.counting.traffic import tensors_in
from worker.engine.failures import Refusal
from worker.engine.study import Case, Study
from worker.engine.timing import Call


def run(job: ExperimentJob, device: Device, scratch: Path, counters: bool) -> Iterator[Event]:
    experiment = loader.parse(job.slug, job.files).experiments[job.experiment]
    values = params.resolve(experiment, job.params, device.kind)
    fit.require(experiment, values, device)
    files = sources.write(scratch, job.files)
    sys.path.insert(0, str(scratch))
    try:
        code = getattr(sources.load(scratch / python_source.FILE), job.experiment)
    except Exception as error:
        raise Refusal(failures.explain(error, files)) from None
    points = params.points(experiment, values)
    cases = [
        _case(experiment, code, device, name, point, gauges=experiment.gauges == "all" or point is points[-1])
        for name in experiment.variants
        for point in points
    ]
    return Study(device, files, counters).run(cases)


def _case(
    experiment: Experiment,
    code: authoring.Experiment,
    device: Device,
    name: str,
    point: dict[str, Scalar],
    gauges: bool,
) -> Case:
    def value(source: str | None) -> Any:
        return None if source is None else expressions.evaluate(source, point | device_names(device))

    variant, sweep = experiment.variants[name], experiment.sweep
    return Case(
        variant=name,
        params=point,
        title=variant.label + (f", {sweep} = {point[sweep]}" if sweep else ""),
        build=partial(_build, code, device, name, point),
        flops=value(variant.flops),
        bytes=value(variant.bytes),
        kernels=value(variant.kernels),
        gauges=gauges,
        left_out=variant.otherwise if variant.only_if and not value(variant.only_if) else "",
    )


def _build(code: authoring.Experiment, device: Device, name: str, point: dict[str, Scalar]) -> Call:
    call = code.build(name, torch.device(device.kind), point)
    for tensor in tensors_in(call()):
        if tensor.is_floating_point() and tensor.element_size() > 1 and tensor.numel():
            if not all(bound.isfinite() for bound in tensor.detach().aminmax()):
                raise Refusal("The result overflowed or is not a number, and such values time differently.")
    return call
