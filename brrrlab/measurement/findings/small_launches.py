"""The call is many small operators, each of which takes longer to launch than to run."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds, times
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Launch, Ledger, calls_in, ranked
from brrrlab.measurement.operators import SAMPLED_PYTHON

FEWEST_LAUNCHES = 6
A_LOOP = 8
TINY_KERNEL_S = 10e-6
LEAST = 2 * NEGLIGIBLE  # A call's first launches always find the device idle.
# Idle time is the timed calls' wall time less the traced call's kernels. Large kernels may run this much
# slower in the timed calls, which follow each other without a rest, and that would pass for idle time.
KERNELS_VARY_BY = 0.1


class SmallLaunches(Finding):
    kind: Literal["small_launches"] = "small_launches"
    launches: Tally
    idle_s: Amount
    typical_s: Amount
    operator: str = ""
    """Set if one call of this operator made most of the launches."""
    repeats: Tally
    """How often its line repeats one operator on the same shapes. A high number means a loop."""
    waits: Tally
    on_gpu: bool
    line_waits: bool = False
    """Whether its line waits for the GPU again and again. No graph could hold such a loop."""

    order: ClassVar[int] = 250
    lab: ClassVar[str] = "overhead"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = ledger.where(lambda entry: entry.op.family != "transfer")
        if ledger.from_a_file:  # There, this name marks a gap too long to be one between launches.
            entries = [entry for entry in entries if entry.op.name != SAMPLED_PYTHON]
        operators = [entry for entry in entries if entry.activity == "operator"]
        launches = 0
        kernel_times = []
        for entry in operators:
            for launch in _kernels(entry):
                launches += entry.calls
                kernel_times.append(launch.time_s)
        if not ledger.on_gpu:
            launches = calls_in(operators)
        if launches < FEWEST_LAUNCHES or len(operators) < FEWEST_LAUNCHES / 2:
            return
        stake = {entry: entry.idle_s for entry in entries}
        tiny = [entry for entry in entries if _is_tiny(entry)]
        for entry in tiny:
            stake[entry] += max(0, entry.busy_s - entry.floor_s)
        idle_s = sum(entry.calls * entry.idle_s for entry in entries)
        kernel_times.sort()
        typical_s = kernel_times[len(kernel_times) // 2] if kernel_times else 0
        if typical_s > max(TINY_KERNEL_S, 2 * idle_s / launches):
            return  # The kernels are not small, and the GPU idled only until their queue had filled.
        place = ledger.claim(stake, busy=False, least=LEAST + _doubtful_s(ledger) / ledger.wall_s)
        if not place:
            return
        for entry in tiny:
            entry.busy_s = 0
        here = [e for e in operators if e.line == (place["file"], place["line"]) and not e.op.backward]
        repeats = ranked(((entry.op.name, entry.site.module, entry.op.shapes), entry.calls) for entry in here)
        busiest = max(operators, key=lambda entry: len(entry.launches))
        yield cls(
            **place,
            launches=launches,
            idle_s=idle_s,
            typical_s=typical_s,
            operator=busiest.called_as if len(busiest.launches) > max(A_LOOP, launches / 2) else "",
            # A trace knows only functions, and the layers of a model in one would pass for a loop.
            repeats=round(repeats[0][1]) if repeats and not ledger.from_a_file else 0,
            waits=sum(entry.calls * entry.waits for entry in ledger.entries),
            on_gpu=ledger.on_gpu,
            line_waits=sum(entry.calls * entry.waits for entry in here) >= A_LOOP,
        )

    @property
    def title(self) -> str:
        if self.on_gpu:
            return "Many tiny kernels: launching them takes longer than running them"
        return "Many tiny operators: calling them takes longer than their work"

    @property
    def evidence(self) -> str:
        if self.on_gpu:
            text = (
                f"{counted(self.launches, 'kernel')} were launched one by one, half of them done in "
                f"{seconds(self.typical_s)} or less. The GPU idled for {seconds(self.idle_s)}, waiting "
                "for the next launch."
            )
        else:
            text = (
                f"{counted(self.launches, 'operator')} ran one by one, and {seconds(self.idle_s)} went to "
                "Python and to starting them."
            )
        if self.operator:
            text += f" Most come from one call of `{self.operator}`, which loops inside."
        elif self.repeats >= A_LOOP:
            text += f" This line repeats the same step {times(self.repeats)}."
        return text

    @property
    def fix(self) -> str:
        if self.operator.startswith("linalg_"):
            return (
                "# Some solvers take a batch one matrix at a time. These have kernels for a whole batch,\n"
                "factor, info = torch.linalg.cholesky_ex(a)\n"
                "x, info = torch.linalg.solve_ex(a, b)\n"
                "# and the steps for a 2×2 or 3×3 matrix can be written out with pointwise operators."
            )
        if self.line_waits:
            return (
                "# This line also waits for the GPU at each turn, which no CUDA graph can do. Cure that\n"
                "# first. Then do all of the turns at once, with whole tensors, or compile what is left.\n"
                'step = torch.compile(step, mode="reduce-overhead")'
            )
        lines = []
        if self.repeats >= A_LOOP:
            lines += [
                "# If the turns are independent, do them all in one call.",
                "out = model(torch.stack(samples))",
            ]
        if self.on_gpu:
            lines.append(
                "# Launch everything as one CUDA graph. That needs fixed shapes, such as a static KV cache."
            )
            if self.waits:
                lines.append("# A graph cannot wait for the GPU, so compile the part between the waits.")
            lines.append('model.forward = torch.compile(model.forward, mode="reduce-overhead")')
        else:
            lines += ["# Fuse the small operators into fewer.", "step = torch.compile(step)"]
        return "\n".join(lines)

    @property
    def attempt(self) -> str | None:
        if self.line_waits:
            return None
        return "graph" if self.on_gpu and not self.waits else "compiled"


def _kernels(entry: Entry) -> list[Launch]:
    """Reading a number back is a copy, and no kernel."""
    return [launch for launch in entry.launches if "DtoH" not in launch.name]


def _doubtful_s(ledger: Ledger) -> float:
    """How much of the idle time may really be the work of large kernels."""
    if ledger.from_a_file:  # There, the gaps and the kernels are of one and the same step.
        return 0
    large_s = 0.0
    for entry in ledger.entries:
        for launch in entry.launches:
            if launch.time_s > TINY_KERNEL_S:
                large_s += entry.calls * launch.time_s
    return KERNELS_VARY_BY * large_s


def _is_tiny(entry: Entry) -> bool:
    """Its kernels take their time in starting and finishing. A graph's replay has saved what it can."""
    if entry.regime != "underfilled" or entry.op.counted_eagerly:
        return False
    return entry.busy_s < TINY_KERNEL_S * len(entry.launches)
