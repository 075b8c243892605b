"""What an experiment or a challenge may say once it has the option `ranks`."""

from collections.abc import Collection, Iterator

from brrrlab.measurement.figures import Caption

MAX_RANKS = 8
CAPTIONS = {
    "collectives": Caption("Collectives", ""),
    "sent_bytes": Caption("Sent by one rank", "B"),
}
"""All that a point with ranks has, besides the lab's own figures. Each is the largest over the ranks."""
TOOLS = ("collectives", "result")
"""What marked functions may ask for, so that no parameter can have these names."""

NOT_FOR_EXPERIMENTS = ("ceilings", "gauges", "resident", "pipeline", "outputs", "needs_bytes")
FOR_CHALLENGES = "ranks max_collectives within tolerance dtype devices provides rules hints optional".split()
NOT_FOR_TASKS = ("setup_inputs", "library", "rules", "explain")


def unsuited(given: Collection[str], refused: Collection[str]) -> Iterator[str]:
    for name in refused:
        if name in given:
            yield f"with `ranks`, only results, collectives and bytes count, so there can be no `{name}`"
