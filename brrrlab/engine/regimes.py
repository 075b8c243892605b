"""The rule that tells compute from bandwidth. It is the same on every device.

A regime is what a piece of work waited for. Each device's file in rules/ first picks out overhead,
communication and underfilled kernels in its own way, and brings the rest here.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from brrrlab.engine.evidence import Evidence
from brrrlab.engine.profiling.trace import Span
from brrrlab.measurement.operators import GRAPH_REPLAY, Op
from brrrlab.measurement.report import Regime

# An operator that gets this share of a ceiling is up against it, however few blocks it has.
NEAR_A_CEILING = 0.35
# The names of kernels that multiply matrices: from cuBLAS, rocBLAS, cuDNN, attention and Inductor.
MULTIPLIES = re.compile(
    r"gemm|gemv|nvjet|cutlass|xmma|flash|fmha|sdpa|conv(?!ert)|grad_?(?:engine|alg)|tem_|^Cijk_", re.I
)
SIMPLE_KERNELS = re.compile(r"norm|softmax|triton_(poi|red|per)_|multi_tensor|act_and_mul|rotary|^Mem", re.I)


@dataclass(slots=True)
class OperatorCall:
    """One call of an operator, and what ran for it: kernels on a GPU, its own span on a CPU."""

    op: Op
    spans: list[Span]
    inferred: bool = False
    """Whether the regime had to be inferred, because the FLOPs are unknown."""
    time_s: float = field(init=False)
    longest: Span = field(init=False)
    """The span whose regime stands for the whole call's."""
    matmuls_s: float = field(init=False, default=0)
    """For a CUDA graph's replay, the time of the kernels that multiply matrices."""

    def __post_init__(self) -> None:
        self.longest = self.spans[0]
        self.time_s = self.longest.duration_s
        if len(self.spans) > 1:  # Most have one, and a long call has very many of those.
            self.longest = max(self.spans, key=lambda span: span.duration_s)
            self.time_s = sum(span.duration_s for span in self.spans)
        if self.op.name == GRAPH_REPLAY:
            self.matmuls_s = sum(span.duration_s for span in self.spans if is_named(MULTIPLIES, span.name))


@lru_cache(maxsize=2**14)
def is_named(pattern: re.Pattern[str], name: str) -> bool:
    """A long call repeats a few kernels, whose names can run to thousands of characters."""
    return bool(pattern.search(name))


def is_near_a_ceiling(evidence: Evidence, call: OperatorCall) -> bool:
    return evidence.floor_s(call.op) > NEAR_A_CEILING * call.time_s


def compute_or_bandwidth(evidence: Evidence, call: OperatorCall, name: str, shuffles: bool = False) -> Regime:
    """Whichever floor is higher. `name` is the kernel's, and `shuffles` says that it mostly moves data."""
    flops_are_known = call.op.counted_eagerly or not call.op.uncounted
    # Unknown FLOPs do not matter if the known work already explains the time.
    if flops_are_known or is_near_a_ceiling(evidence, call):
        if evidence.compute_floor_s(call.op) > evidence.memory_floor_s(call.op):
            return "compute"
        return "bandwidth"
    call.inferred = True
    return _infer(evidence, call, name, shuffles)


def _infer(evidence: Evidence, call: OperatorCall, name: str, shuffles: bool) -> Regime:
    """The best guess at the regime of an operator without a FLOP formula."""
    readings = evidence.readings or {}
    # A replay may be a whole model, whose kernels wait for different things.
    if call.matmuls_s and not is_named(MULTIPLIES, name) and (shuffles or is_named(SIMPLE_KERNELS, name)):
        return "bandwidth"
    # The activity counters cover the whole call, so they speak only for an operator that is most of it.
    if "dram_activity" in readings and call.time_s > 0.5 * evidence.wall_s:
        busiest_arithmetic = max(readings.get(f"{unit}_activity", 0) for unit in ("tensor", "fp32", "fp64"))
        # In a replay, the arithmetic is nearly all the matmuls', while the traffic is every kernel's.
        keeps_matmuls_busy = call.matmuls_s and busiest_arithmetic > 0.5 * call.matmuls_s / evidence.wall_s
        if busiest_arithmetic > readings["dram_activity"] or keeps_matmuls_busy:
            return "compute"
        return "bandwidth"
    if evidence.from_a_file:
        # A matmul waits for either, as its shapes decide. So without them, only the other kinds can be told.
        is_simple = call.op.family not in ("matmul", "other") or shuffles or is_named(SIMPLE_KERNELS, name)
        return "bandwidth" if is_simple and not is_named(MULTIPLIES, name) else "unexplained"
    if shuffles or (call.op.family == "fused" and not is_named(MULTIPLIES, name)):
        return "bandwidth"
    # Its bytes are known and do not explain its time, which leaves its arithmetic.
    if call.op.bytes or is_named(MULTIPLIES, name):
        return "compute"
    return "unexplained"
