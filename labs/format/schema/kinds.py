"""The three kinds of experiment, and what the points of each have to show."""

from dataclasses import dataclass

from brrrlab.measurement.figures import CAPTIONS, Caption, pipeline_captions
from brrrlab.measurement.metrics import METRICS
from brrrlab.measurement.pipelines import PERCENTILES
from labs.format import ranks

PIPELINE_CHARTS = ["throughput", "latency_p50 & latency_p95"]


@dataclass(frozen=True)
class Kind:
    captions: dict[str, Caption]
    """The figures of a point, besides the lab's own."""
    in_formulas: set[str]
    """Those that the `value` of a lab's own figure may use."""
    charts: list[str]
    """For a run step that names none."""
    columns: list[str]
    """The figures in the terminal's table."""
    last_heading: str
    """Of that table's last column."""
    why_no_verdict: str = ""
    """It follows the experiment's name in a sentence."""

    @property
    def is_diagnosed(self) -> bool:
        """Its FLOPs and bytes are counted and it is traced, so it has ceilings and a verdict."""
        return not self.why_no_verdict


CALL = Kind(
    captions=CAPTIONS,
    in_formulas=set(METRICS),
    charts=["time", "flop_rate", "bandwidth"],
    columns=["time", "wall", "flop_rate", "bandwidth"],
    last_heading="Verdict",
)
RANKS = Kind(
    captions=ranks.CAPTIONS,
    in_formulas=set(ranks.CAPTIONS),
    charts=["sent_bytes", "collectives"],
    columns=list(ranks.CAPTIONS),
    last_heading="Ranks, on the CPU",
    why_no_verdict="runs on ranks, which get no verdict",
)


def pipeline(noun: str) -> Kind:
    """`noun` is what passes through it, in the plural."""
    captions = pipeline_captions(noun)
    return Kind(
        captions=captions,
        in_formulas=set(captions) - {"first_call"},
        charts=PIPELINE_CHARTS,
        columns=["time", "throughput", *PERCENTILES],
        last_heading=noun.capitalize(),
        why_no_verdict="is a pipeline, which has no verdict",
    )
