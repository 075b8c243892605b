"""The most that curing the largest share could gain.

This is Amdahl's law. The other shares remain, and the cured one falls only as far as its next limit:

    gain = wall time / (wall time - the share + what remains of the share)
"""

from brrrlab.engine.evidence import Evidence
from brrrlab.engine.regimes import OperatorCall
from brrrlab.measurement.operators import Op
from brrrlab.measurement.report import Regime

# What it means to cure each regime. A report shows it after "if".
CURES: dict[Regime, str] = {
    "bandwidth": "everything were fused, at the same precision, and ran at the memory's ceiling",
    "compute": "the same arithmetic ran at its ceiling, with matmuls in as few as 16 bits",
    "overhead": "all overhead were removed",
    "communication": "every transfer were removed or hidden",
    "underfilled": "those kernels filled the GPU and ran at its ceilings",
}


def most_gain(
    evidence: Evidence, works: list[OperatorCall], shares: dict[Regime, float]
) -> tuple[float, str]:
    """A speed-up, and the condition under which it would be reached."""
    curable = [regime for regime in shares if regime in CURES]
    if not curable:
        return 1, "nothing is known to cure"
    regime = max(curable, key=lambda regime: shares[regime])
    share_s = shares[regime]

    ops = []
    for call in works:
        if any(span.regime == regime for span in call.spans):
            ops.append(call.op)
    if regime == "bandwidth":
        remains_s = _when_fused_s(evidence, ops)
    elif regime == "compute":
        remains_s = sum(op.calls * _in_16_bits_s(evidence, op) for op in ops)
    elif regime == "communication":  # Data that stays on the device must still be read from its memory.
        remains_s = sum(op.calls * op.bytes for op in ops) / evidence.device.ceilings["memory"]
    else:
        remains_s = sum(op.calls * evidence.floor_s(op) for op in ops)

    cured_s = evidence.wall_s - share_s + min(remains_s, share_s)
    cured_s = max(cured_s, evidence.device.ceilings["launch"])  # Something must still be launched.
    return evidence.wall_s / cured_s, CURES[regime]


def _when_fused_s(evidence: Evidence, ops: list[Op]) -> float:
    """The floor of one kernel that did the work of all these, reading each input only once."""
    # Inputs that other kernels read need not be read again by the fused one.
    other_kernels_bytes = evidence.count.bytes - sum(op.calls * op.bytes for op in ops)
    fused_bytes = max(0, evidence.count.least_bytes - other_kernels_bytes)
    memory_s = fused_bytes / evidence.device.ceilings["memory"]
    compute_s = sum(op.calls * evidence.compute_floor_s(op) for op in ops)
    return max(memory_s, compute_s)


def _in_16_bits_s(evidence: Evidence, op: Op) -> float:
    """The operator's floor if its matmul ran in the fastest of its own type and the two 16-bit ones."""
    ceilings = evidence.device.ceilings
    flop_rate = max(ceilings.get(name, 0) for name in (evidence.compute_ceiling(op), "bf16", "fp16"))
    compute_s = op.matmul_flops / flop_rate + evidence.vector_floor_s(op)
    memory_s = evidence.memory_floor_s(op)
    if op.matmul_flops:
        memory_s /= 4  # At most, its operands shrink from 64 bits to 16.
    return max(compute_s, memory_s)
