"""Pinned copies and kernels take turns, though a GPU has separate engines that can do both at once."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, calls_in

LEAST = 3 * NEGLIGIBLE  # A second stream is some trouble to write.


class ExposedTransfer(Finding):
    kind: Literal["exposed_transfer"] = "exposed_transfer"
    copies: Tally
    copying_s: Amount
    computing_s: Amount

    order: ClassVar[int] = 112
    lab: ClassVar[str] = "communication"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        copies = ledger.where(_is_a_pinned_copy)
        copying_s = sum(entry.calls * min(entry.exposed_s, entry.busy_s) for entry in copies)
        if not copying_s:
            return
        # Copies can hide behind only as much work as is not hiding others already.
        hidden_s = sum(entry.calls * entry.busy_s for entry in copies) - copying_s
        computing_s = sum(
            entry.calls * entry.busy_s for entry in ledger.entries if entry.regime != "communication"
        )
        share = min(1, (computing_s - hidden_s) / copying_s)
        stake = {entry: share * min(entry.exposed_s, entry.busy_s) for entry in copies}
        if place := ledger.claim(stake, idle=False, least=LEAST):
            yield cls(**place, copies=calls_in(copies), copying_s=copying_s, computing_s=computing_s)

    @property
    def title(self) -> str:
        return "Transfers and kernels take turns, instead of overlapping"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.copies, 'transfer')} ran for {seconds(self.copying_s)} with no kernel at work, "
            f"and kernels ran for {seconds(self.computing_s)}. On one stream, each waits for the other."
        )

    @property
    def fix(self) -> str:
        return (
            "# Copy the next batch on a second stream, while this one is worked on.\n"
            "with torch.cuda.stream(copy_stream):\n"
            "    upcoming = next_batch.to(device, non_blocking=True)\n"
            "out = model(batch)\n"
            "torch.cuda.current_stream().wait_stream(copy_stream)\n"
            "upcoming.record_stream(torch.cuda.current_stream())"
        )


def _is_a_pinned_copy(entry: Entry) -> bool:
    return entry.regime == "communication" and any("Pinned" in launch.name for launch in entry.launches)
