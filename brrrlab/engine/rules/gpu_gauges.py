"""A GPU's gauges for a report: what `telemetry` read, and estimates from the trace for what it did not."""

from brrrlab.engine.evidence import Evidence
from brrrlab.measurement.report import GAUGES, Gauge


def read_or_estimated(evidence: Evidence, busy_s: float) -> list[Gauge]:
    readings = evidence.readings
    estimates = _estimates(evidence, busy_s)
    gauges = []
    for name, (label, unit) in GAUGES.items():
        if readings and name in readings:
            gauges.append(Gauge(label=label, value=readings[name], unit=unit, source="measured"))
        elif name in estimates:
            gauges.append(Gauge(label=label, value=estimates[name], unit=unit, source="estimate"))
        elif readings is None:
            gauges.append(Gauge(label=label, value=None, unit=unit, source="not read"))
        else:
            gauges.append(Gauge(label=label, value=None, unit=unit, source="unavailable"))
    return gauges


def _estimates(evidence: Evidence, busy_s: float) -> dict[str, float]:
    """Each gauge is an average over time: weigh every kernel's time by how much of the GPU it used."""
    sm_active_s = 0.0
    occupied_s = 0.0
    for span in evidence.trace.device:
        if span.blocks:  # Copies have none.
            share_of_sms = min(1, span.blocks / (evidence.device.processors or 1))
            time_s = evidence.trace.calls_of(span) * span.duration_s
            sm_active_s += time_s * share_of_sms
            occupied_s += time_s * span.details.get("est. achieved occupancy %", 0) / 100
    active_s = {
        "gpu_util": busy_s,  # Any kernel at all counts as 100%, which is why this gauge misleads.
        "sm_activity": sm_active_s,
        "occupancy": occupied_s,
        "dram_activity": evidence.total_memory_floor_s,
    }
    if evidence.from_a_file:  # Each estimate needs something that a trace may lack.
        kernels = [span for span in evidence.trace.device if span.category == "kernel"]
        if not (evidence.device.processors and all(span.blocks for span in kernels)):
            del active_s["sm_activity"]
        if not occupied_s:
            del active_s["occupancy"]
        if evidence.lacks & {"shapes", "ceilings"}:
            del active_s["dram_activity"]
    return {name: min(1, time_s / evidence.wall_s) for name, time_s in active_s.items()}
