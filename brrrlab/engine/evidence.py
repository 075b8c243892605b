"""What the instruments hand to the diagnosis, and the floors that follow from it.

A floor is the least time that an operator could take. This is the roofline model: arithmetic and traffic go
on at once, each at its ceiling at best, so the slower of the two sets the floor.

    floor = max(FLOPs / compute ceiling, bytes / memory ceiling)
"""

from dataclasses import dataclass, field
from functools import cached_property

from brrrlab.engine.profiling.host_log import HostLog
from brrrlab.engine.profiling.trace import Trace
from brrrlab.measurement.ledger import Knowledge, Program, Skew
from brrrlab.measurement.operators import NOWHERE, Count, Op, Site
from brrrlab.measurement.report import CeilingsFrom
from brrrlab.measurement.results import Device

# The ceiling for a matmul of each type.
MATMUL_CEILINGS = {
    "float64": "matmul_fp64",
    "float32": "matmul_fp32",
    "tf32": "tf32",
    "bfloat16": "bf16",
    "float16": "fp16",
    "float8_e4m3fn": "fp8",
    "float8_e5m2": "fp8",
    "int8": "int8",
}


@dataclass
class Evidence:
    """All that is known about one call: its time, its count and its trace."""

    device: Device
    wall_s: float
    count: Count
    trace: Trace
    readings: dict[str, float] | None = None
    """From `instruments.read_gauges`. None if the gauges were not read."""
    peak_bytes: int = 0
    graph_breaks: list[str] = field(default_factory=list)
    program: Program | None = None
    """Given for one's own code, whose time is then attributed to its lines. So are the fields below."""
    host: HostLog = field(default_factory=HostLog)
    loader_wait_s: float = 0
    loader_site: Site = NOWHERE
    """The mean wait of a timed call for a DataLoader's workers, which the traced call may not have had."""
    compiled_while_timed: bool = False
    from_a_file: bool = False
    """Whether the trace is all that there is. The count was then worked out from its shapes."""
    lacks: frozenset[Knowledge] = frozenset()
    skew: Skew | None = None
    ceilings_from: CeilingsFrom = "measured"
    host_s: float | None = None
    """How long a timed call took to return, which on a GPU is before its work is done."""

    @cached_property
    def ops(self) -> list[Op]:
        """Those that ran on the measured device."""
        return [op for op in self.count.ops if op.device_kind == self.device.kind]

    def floor_s(self, op: Op) -> float:
        figures = (op.matmul_flops, op.instructions, op.bytes, op.dtype, op.family)
        floor_s = self._floors_s.get(figures)
        if floor_s is None:
            floor_s = self._floors_s[figures] = max(self.compute_floor_s(op), self.memory_floor_s(op))
        return floor_s

    @cached_property
    def _floors_s(self) -> dict[tuple[object, ...], float]:
        """By all the figures that a floor depends on. A long call repeats a few of them."""
        return {}

    def memory_floor_s(self, op: Op) -> float:
        if op.family == "transfer":  # Its limit is the link, not the memory.
            return 0
        return op.bytes / self.device.ceilings["memory"]

    @cached_property
    def total_memory_floor_s(self) -> float:
        return sum(op.calls * self.memory_floor_s(op) for op in self.ops)

    def compute_floor_s(self, op: Op) -> float:
        """Matmuls and other arithmetic have ceilings of their own, because only matmuls use tensor cores."""
        if not op.matmul_flops:
            return self.vector_floor_s(op)
        matmul_s = op.matmul_flops / self.device.ceilings[self.compute_ceiling(op)]
        return matmul_s + self.vector_floor_s(op)

    def vector_floor_s(self, op: Op) -> float:
        """The least time for the arithmetic that is not a matmul."""
        flop_rate = self.device.ceilings[self._or_fallback(_vector_ceiling(op))]
        # The ceiling counts a multiply-add as two FLOPs, so instructions issue at half that rate.
        return op.instructions / (flop_rate / 2)

    def compute_ceiling(self, op: Op) -> str:
        """The name of the ceiling that the operator's arithmetic is up against."""
        if op.matmul_flops:
            return self._or_fallback(MATMUL_CEILINGS.get(op.dtype, "matmul_fp32"))
        return self._or_fallback(_vector_ceiling(op))

    def _or_fallback(self, ceiling: str) -> str:
        """A device may lack any compute ceiling but this one, without which there is no diagnosis."""
        return ceiling if ceiling in self.device.ceilings else "matmul_fp32"


def _vector_ceiling(op: Op) -> str:
    # The fp64 matmul is the only ceiling that is measured in that type.
    return "matmul_fp64" if op.dtype == "float64" else "fp32"
