"""Copies to or from ordinary, pageable memory are slower than pinned ones, and block."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, heaviest
from brrrlab.measurement.operators import Op

# For a link that we have not measured. Sixteen lanes of PCIe 3, the slowest in common use, manage this.
SLOWEST_PINNED_RATE = 12e9
# The time of a smaller copy is mostly that of waking the host, which pinned memory would not shorten.
FEWEST_BYTES = 2**20


class PageableTransfer(Finding):
    kind: Literal["pageable_transfer"] = "pageable_transfer"
    upload: bool
    copies: Tally
    bytes: Amount
    rate: Amount
    pinned_rate: Amount
    """0 if the link was not measured."""
    converts_to: str = ""
    """Set if the upload also changes the dtype, which a blocking one does on the CPU."""

    order: ClassVar[int] = 80
    lab: ClassVar[str] = "communication"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        for upload, ends in ((True, "(Pageable -> Device)"), (False, "(Device -> Pageable)")):
            pinned_rate = ledger.ceilings.get("upload_pinned" if upload else "download_pinned")
            entries = _copies(ledger, ends)
            moved = sum(entry.calls * _carried_bytes(entry.op, upload) for entry in entries)
            if moved < FEWEST_BYTES:
                continue
            rate = moved / sum(entry.calls * entry.time_s for entry in entries)
            likely_rate = pinned_rate or max(SLOWEST_PINNED_RATE, rate)
            stake = {entry: entry.time_s - entry.op.bytes / likely_rate for entry in entries}
            if place := ledger.claim(stake):
                main = heaviest(stake, place).op
                yield cls(
                    **place,
                    upload=upload,
                    copies=calls_in(entries),
                    bytes=moved,
                    rate=rate,
                    pinned_rate=pinned_rate or 0,
                    converts_to=main.dtype if upload and _widens(main) else "",
                )

    @property
    def title(self) -> str:
        if self.converts_to:
            return (
                f"An upload converts to {self.converts_to} on the CPU, and then copies from pageable memory"
            )
        return f"Blocking copies {'from' if self.upload else 'into'} pageable memory"

    @property
    def evidence(self) -> str:
        text = (
            f"{counted(self.copies, 'transfer')} {'to' if self.upload else 'from'} the GPU carried "
            f"{show(self.bytes, 'B')} at {show(self.rate, 'B/s')}, while the host waited. With pinned memory"
        )
        if not self.pinned_rate:
            return f"{text} most links manage {show(SLOWEST_PINNED_RATE, 'B/s')} or more."
        return f"{text} this link manages {show(self.pinned_rate, 'B/s')}."

    @property
    def fix(self) -> str:
        if self.converts_to:
            return (
                "# Send the narrow type, best from pinned memory, and convert it on the GPU.\n"
                f"batch = batch.to(device, non_blocking=True).to(torch.{self.converts_to})"
            )
        if self.upload:
            return (
                "batch = batch.pin_memory()  # Beforehand, or with DataLoader(..., pin_memory=True).\n"
                "batch = batch.to(device, non_blocking=True)"
            )
        return (
            "buffer = torch.empty(x.shape, dtype=x.dtype, pin_memory=True)  # Make it once.\n"
            "buffer.copy_(x, non_blocking=True)\n"
            "torch.cuda.synchronize()  # Once, after the last copy."
        )


def _copies(ledger: Ledger, ends: str) -> list[Entry]:
    """The profiler names each copy for the kinds of memory at its two ends."""
    transfers = ledger.where(lambda entry: entry.regime == "communication")
    return [entry for entry in transfers if any(ends in launch.name for launch in entry.launches)]


def _widens(op: Op) -> bool:
    return bool(op.writes) and op.writes[0].bytes > op.read_bytes and op.dtypes[-1:] != (op.dtype,)


def _carried_bytes(op: Op, upload: bool) -> int:
    return op.writes[0].bytes if upload and _widens(op) else op.bytes
