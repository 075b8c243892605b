"""The device does nothing but exchange data with other ranks, or wait for them to join in."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, heaviest
from brrrlab.measurement.operators import COLLECTIVE_KERNELS, GLOO


class ExposedCollective(Finding):
    kind: Literal["exposed_collective"] = "exposed_collective"
    collectives: Tally
    name: str

    order: ClassVar[int] = 30
    lab: ClassVar[str] = "communication"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = [entry for entry in ledger.entries if _name(entry)]
        # On a GPU a collective is a kernel, charged only where it runs alone. On a CPU it leaves a gap.
        stake = {entry: entry.busy_s if entry.launches else entry.idle_s for entry in entries}
        if place := ledger.claim(stake, idle=not any(entry.launches for entry in entries)):
            yield cls(**place, collectives=calls_in(entries), name=_name(heaviest(stake, place)))

    @property
    def title(self) -> str:
        return "Collectives run with no computation to hide behind"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.collectives, 'collective')} ran, such as `{self.name}`. For "
            f"{seconds(self.time_s)} nothing else did. That time is the link's, or a wait for a rank that "
            f"joins late."
        )

    @property
    def fix(self) -> str:
        if re.search("all_?reduce", self.name, re.I):
            return (
                "# Exchange gradients less often, or in fewer bytes.\n"
                "with model.no_sync():  # For all but the last of several accumulated batches.\n"
                "    model(x).sum().backward()\n"
                "model.register_comm_hook(None, default_hooks.bf16_compress_hook)"
            )
        return (
            "# Start it early, and do work that does not need its result meanwhile.\n"
            "handle = dist.all_to_all_single(received, sent, async_op=True)\n"
            "other = independent_part(x)\n"
            "handle.wait()"
        )


def _name(entry: Entry) -> str:
    """Empty for what is no collective."""
    if entry.op.name.startswith(GLOO):
        return entry.op.name
    for launch in entry.launches:
        if entry.regime == "communication" and COLLECTIVE_KERNELS.search(launch.name):
            return launch.name.partition("(")[0]
    return ""
