"""What the instruments found out about one measured call."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from brrrlab.core.data import Amount, Data, Duration, Tally
from brrrlab.core.errors import UserError
from brrrlab.measurement.findings import AnyFinding
from brrrlab.measurement.operators import Phase
from brrrlab.measurement.trace_summary import TraceSummary

Regime = Literal["compute", "bandwidth", "overhead", "communication", "underfilled", "unexplained"]
Verdict = Literal["compute", "bandwidth", "overhead", "communication", "underfilled", "mixed"]
Bottleneck = Literal["compute", "bandwidth", "overhead", "communication", "underfilled"]
View = Literal["verdict", "roofline", "timeline", "flame", "operators", "gauges", "code"]
CeilingsFrom = Literal["measured", "datasheet", "nowhere"]
# A timeline with more spans than this merges the briefest. One's own code gets more, for zooming into.
MAX_SPANS = 2500
MAX_OWN_SPANS = 20_000
MAX_DEPTH = 100


GAUGES = {
    "gpu_util": ("GPU-Util", "%"),
    "sm_activity": ("SM activity", "%"),
    "occupancy": ("Occupancy", "%"),
    "tensor_activity": ("Tensor core activity", "%"),
    "fp32_activity": ("fp32 activity", "%"),
    "dram_activity": ("DRAM activity", "%"),
    "power": ("Power", "W"),
    "clock": ("SM clock", "MHz"),
}


class Operator(Data):
    """All calls of one operator that ended up in the same regime."""

    name: str
    family: str
    backward: bool
    regime: Regime
    calls: Tally
    time_s: Amount
    flops: Amount
    bytes: Amount
    uncounted: bool
    operands: str = ""
    """The dtypes and shapes of the inputs that took most of its time."""
    shapes: Tally = 0
    """How many different ones it ran on."""
    ceiling: str = ""
    """The compute ceiling that its arithmetic is up against. Older reports do not say."""


class Cost(Data):
    """What a line or a module took in one call."""

    time_s: Amount
    idle_s: Amount
    """The part of `time_s` in which the device had nothing to do."""
    backward_s: Amount
    flops: Amount
    bytes: Amount
    peak_bytes: Amount
    """The most that the call's own tensors held as one of its operators ended."""


class Line(Cost):
    file: str
    line: Tally
    code: str


class Module(Cost):
    """Its figures include those of the modules inside it."""

    name: str
    kind: str
    parent: str


class Kernel(Data):
    name: str
    calls: Tally
    time_s: Amount
    regime: Regime
    blocks: int | None = None
    registers: int | None = None
    spills: int | None = None


class Bar(NamedTuple):
    """One bar of the timeline. A tuple, because there are thousands."""

    name: Annotated[int, Field(ge=0)]
    """An index into Timeline.names."""
    lane: Annotated[int, Field(ge=0)]
    depth: Annotated[int, Field(ge=0, le=MAX_DEPTH)]
    start_us: float
    duration_us: float
    link: int = 0
    """Shared by a launch and the kernels that it launched."""
    regime: Regime | None = None
    merged: Annotated[int, Field(ge=1)] = 1
    """How many spans it stands for. Its length is theirs together, and its name that of the longest."""


class Flame(NamedTuple):
    """One box of the flame graph."""

    name: Annotated[int, Field(ge=0)]
    parent: Annotated[int, Field(ge=-1)]
    """The index of an earlier box, or -1."""
    duration_us: float


class Timeline(Data):
    names: list[str]
    lanes: list[str]
    spans: list[Bar] = Field(max_length=MAX_OWN_SPANS)
    left_out: int
    """Only reports from the first release leave any out."""
    flames: list[Flame] = Field([], max_length=MAX_SPANS)
    """Given if spans were merged, since the flame graph can then no longer be worked out from them."""

    @model_validator(mode="after")
    def _indices_exist(self) -> Self:
        if any(span.name >= len(self.names) or span.lane >= len(self.lanes) for span in self.spans):
            raise UserError("a span names something that the timeline does not have")
        if any(box.name >= len(self.names) or box.parent >= at for at, box in enumerate(self.flames)):
            raise UserError("a box of the flame graph names something that the timeline does not have")
        return self


class Gauge(Data):
    label: str
    value: float | None
    unit: str
    source: Literal["measured", "estimate", "unavailable", "not read"]


class Report(Data):
    verdict: Verdict
    wall_s: Duration
    busy_s: Amount
    """How long the device had any kernel or copy under way."""
    floor_s: Amount
    """The time that the same kernels would take at the measured ceilings."""
    split_s: dict[Regime, Amount]
    """Adds up to wall_s."""
    matmul_flops: Tally
    flops: Tally
    bytes: Tally
    uncounted: list[str]
    compute_share: Amount
    bandwidth_share: Amount
    """The wall time's share that the arithmetic, or the traffic, would take at its measured ceiling."""
    mfu: Amount | None
    mfu_basis: str
    compute_ceiling: str
    """The ceiling that most of the arithmetic is up against."""
    most_gain: Amount
    most_gain_if: str
    operators: list[Operator]
    families_s: dict[str, Amount]
    families_flops: dict[str, Amount] = {}
    kernels: list[Kernel]
    launches: Tally
    synchronisations: Tally
    peak_bytes: Tally
    """The most memory that the call held at once, beyond its inputs."""
    gauges: list[Gauge]
    code: dict[str, str]
    graph_breaks: list[str]
    notes: list[str]
    timeline: Timeline
    attributed: bool = False
    """Whether the rest was worked out, as it is for one's own code and not for a lab's."""
    findings: list[AnyFinding] = Field([], max_length=50)
    lines: list[Line] = Field([], max_length=1000)
    modules: list[Module] = Field([], max_length=1000)
    phases: dict[Phase, Amount] = {}
    """Adds up to wall_s."""
    input_bytes: Tally | None = None
    """The memory that was held before the call: its inputs, weights and state. None if it is unknown."""
    ceilings_from: CeilingsFrom = "measured"
    untraced_operators: Tally = 0
    """So many were not traced. Their times are estimated from traced ones just like them."""
    sampled_module: str = ""
    """Given if only some calls of this module were counted. FLOPs and bytes are then estimates too."""
    calls: Tally | None = None
    """How many calls were made, or steps watched, in the user's own process."""
    trace: TraceSummary | None = None
    """Given if the report was read from a profiler's trace."""
