"""Binds expressions to measurements: `time(chain.fused, 32)`, `chain.n`, `ceiling("memory")`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from brrrlab.core.quantities import show
from brrrlab.measurement import metrics
from brrrlab.measurement.ceilings import datasheet
from brrrlab.measurement.figures import CAPTIONS
from brrrlab.measurement.report import GAUGES
from brrrlab.measurement.results import Device, Point, Result, Scalar
from labs.format import expressions
from labs.format.expressions import ExpressionError, LeftOut, Unavailable
from labs.format.schema import Lab

FIRST, LAST = object(), object()
DEVICE_FIELDS: tuple[str, ...] = ("name", "kind", "processors", "memory_bytes", "cache_bytes", "capability")
DEVICE_FIELDS += ("registers", "shared_bytes", "threads")


@dataclass(frozen=True)
class Series:
    """The points of one variant, in the order of the sweep."""

    name: str
    sweep: str | None
    points: list[Point]
    left_out: str = ""
    label: str = ""
    sweep_label: str = ""
    """Both as on the chart, for a message that a learner may see."""

    def at(self, where: object = None) -> Point:
        if where is None and self.sweep:
            raise ExpressionError(f"say which point of {self.name}: `first`, `last` or a {self.sweep} value")
        found = self.points
        if self.sweep and where not in (FIRST, LAST):
            found = [point for point in found if point.params[self.sweep] == where]
        if not found and self.left_out:
            raise LeftOut(self.left_out)
        if not found:
            place = f" at {self.sweep_label} = {where}" if isinstance(where, Scalar) else ""
            raise Unavailable(f"the run did not measure “{self.label}”{place}")
        return found[-1 if where is LAST else 0]


def device_names(device: Device) -> dict[str, Any]:
    return {f"device.{field}": getattr(device, field) or 0 for field in DEVICE_FIELDS}


class Scope:
    """What a step's expressions can see: some results, and the numbers drawn for a question."""

    def __init__(
        self, lab: Lab, results: Mapping[str, Result], given: Mapping[str, Scalar] | None = None
    ) -> None:
        self.results = results
        self.names: dict[str, Any] = {"first": FIRST, "last": LAST}
        for name, result in results.items():
            experiment = lab.experiments[name]
            self.names |= device_names(result.device)
            self.names |= {f"{name}.{key}": value for key, value in result.params.items()}
            sweep_label = experiment.params[experiment.sweep].label if experiment.sweep else ""
            for variant, declared in experiment.variants.items():
                points = [point for point in result.points if point.variant == variant]
                reason = next((g.reason for g in result.gaps if g.variant == variant and not g.failed), "")
                self.names[f"{name}.{variant}"] = Series(
                    f"{name}.{variant}", experiment.sweep, points, reason, declared.label, sweep_label
                )
        self.names |= given or {}
        own = [name for experiment in lab.experiments.values() for name in experiment.captions]
        self.functions: dict[str, Callable[..., Any]] = {name: _reader(name) for name in (*CAPTIONS, *own)}
        self.functions |= {"knee": knee, "verdict": verdict}
        self.functions |= limits(next((result.device for result in results.values()), None))
        self._evaluator = expressions.Evaluator(self.names, self.functions)

    def value(self, source: str) -> Any:
        return self._evaluator.value(source)

    def can_evaluate(self, sources: list[str]) -> bool:
        try:
            for source in sources:
                self.value(source)
        except ExpressionError:
            return False
        return True

    def number(self, source: str) -> float:
        value = self.value(source)
        if not isinstance(value, int | float):
            raise ExpressionError(f"`{source}` is not a number")
        return value

    def text(self, source: str, unit: str | None) -> str:
        """The value of a `{{ placeholder }}`."""
        value = self.value(source)
        if isinstance(value, str):
            return value
        return show(self.number(source), unit or "")


def limits(device: Device | None) -> dict[str, Callable[..., Any]]:
    """`ceiling` is what was measured. `peak` is the datasheet's figure where one is known, else the same."""

    def ceiling(name: str) -> float:
        if device is None:
            raise Unavailable("nothing has been measured yet")
        if name not in device.ceilings:
            absent = LeftOut if name in device.missing_ceilings else Unavailable
            raise absent(f"No {name} ceiling could be measured on {device.name}.")
        return device.ceilings[name]

    return {
        "ceiling": ceiling,
        "peak": lambda name: (device and datasheet(device).get(name)) or ceiling(name),
    }


def knee(series: object) -> float:
    """How much of the swept work would fit in the first point's time, at the best rate that was seen."""
    line = _series(series)
    first, last = line.at(FIRST), line.at(LAST)
    if line.sweep is None or first is last:
        raise Unavailable(f"“{line.label}” needs at least two points to have a knee")
    return first.device_s * max(float(point.params[line.sweep]) / point.device_s for point in line.points)


def verdict(series: object, where: object = None) -> str:
    if found := _series(series).at(where).verdict:
        return found
    raise Unavailable("the run has no verdict for that point")


@lru_cache(maxsize=1024)
def _reader(name: str) -> Callable[..., float]:
    def read(series: object, where: object = None) -> float:
        point = _series(series).at(where)
        if metric := metrics.of_point(point).get(name):
            return float(metric.of(point))
        found = point.figures.get(name)
        if found is None and name in GAUGES and not point.pipeline:
            raise LeftOut(f"This device does not report its {GAUGES[name][0]}.")
        if found is None:
            raise Unavailable(f"the run has no figure `{name}` for that point")
        return found.value

    return read


def _series(value: object) -> Series:
    if not isinstance(value, Series):
        raise ExpressionError("expected a variant, written as `experiment.variant`")
    return value
