"""Checks a report's figures against what a device can do.

FLOPs and bytes are counted by a model, and ceilings are measured. Either can be wrong for some call: a cache
serves the bytes, a library skips work that we counted, or the ceilings were taken on a busy machine. The
figure then comes out impossible, and the honest thing to show is "cannot tell".
"""

from brrrlab.measurement.report import Report

# A ceiling is a measurement too, so a call may beat it by this much, and is then simply at it.
TOLERANCE = 1.05
# Beyond this, what is left after the cure is so little that the gain says only how we rounded.
LARGEST_GAIN = 1000
FIGURES = ("compute_share", "bandwidth_share", "floor_s", "mfu", "most_gain")

TOO_MUCH_WORK = (
    "it ran faster than its counted arithmetic allows, so the count or the ceiling does not fit it"
)
FROM_THE_CACHE = "it ran faster than memory could deliver these bytes, so some came from the cache"
NO_SHAPES = "the trace has no shapes for most of the work"
NO_CEILINGS = "this device's ceilings are unknown"


def doubts(report: Report) -> dict[str, str]:
    """The figures that cannot be told, by their names in the report, each with the reason."""
    if report.trace and not report.trace.has_shapes:
        return dict.fromkeys(FIGURES, NO_SHAPES)
    if report.ceilings_from == "nowhere":
        return dict.fromkeys(FIGURES, NO_CEILINGS)
    found = {}
    if report.bandwidth_share > TOLERANCE:
        found["bandwidth_share"] = FROM_THE_CACHE
    if report.compute_share > TOLERANCE:
        found["compute_share"] = found["most_gain"] = TOO_MUCH_WORK
    if report.mfu is not None and report.mfu > TOLERANCE:
        found["mfu"] = TOO_MUCH_WORK
    # Tiny operators on a CPU count as overhead and not as busy time, though they have a floor.
    if report.floor_s > TOLERANCE * max(report.busy_s, 0.05 * report.wall_s):
        found["floor_s"] = "the device took less than the model's least time, as it can when its cache helps"
    if report.most_gain > LARGEST_GAIN:
        found["most_gain"] = "next to nothing would be left of the call"
    if report.verdict == "compute" and report.uncounted and not report.flops:
        found["most_gain"] = "its arithmetic could not be counted"
    elif report.verdict in ("compute", "bandwidth") and _unknown_s(report) > report.busy_s / 2:
        found["most_gain"] = "most of its work could not be counted"
    return found


def _unknown_s(report: Report) -> float:
    """The time of operators with neither FLOPs nor bytes to go by, such as a replayed graph."""
    return sum(row.time_s for row in report.operators if row.uncounted and not row.flops and not row.bytes)


def possible_figures(report: Report) -> dict[str, float | None]:
    """Each of FIGURES as it may be shown: None where we cannot tell, and never beyond its limit."""
    limits = {"floor_s": max(report.busy_s, 0.05 * report.wall_s), "most_gain": LARGEST_GAIN}
    doubted = doubts(report)
    figures: dict[str, float | None] = {}
    for name in FIGURES:
        value = getattr(report, name)
        if value is None or name in doubted:
            figures[name] = None
        else:
            figures[name] = min(value, limits.get(name, 1))
    return figures
