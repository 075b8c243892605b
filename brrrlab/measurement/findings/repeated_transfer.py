"""The same data crosses between the host and the GPU again and again."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, grouped


class RepeatedTransfer(Finding):
    kind: Literal["repeated_transfer"] = "repeated_transfer"
    pattern: Literal["same", "parameters", "round_trip"]
    copies: Tally
    bytes: Amount

    order: ClassVar[int] = 70
    lab: ClassVar[str] = "communication"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        transfers = ledger.where(lambda entry: entry.op.family == "transfer" and entry.op.on_gpu)
        uploads = [entry for entry in transfers if _goes("HtoD", entry)]
        downloads = [entry for entry in transfers if _goes("DtoH", entry) and entry.regime == "communication"]

        repeats = []
        from_before = [entry for entry in uploads if entry.sources == (None,)]
        for alike in grouped(from_before, lambda entry: entry.op.reads[0].storage).values():
            # Slices of one large tensor are different data, until together they are more than all of it.
            if sum(entry.op.bytes for entry in alike) >= 2 * alike[0].op.reads[0].storage_bytes:
                repeats += alike
        patterns = {
            "same": repeats,
            "parameters": [entry for entry in uploads if entry.op.takes_parameter],
            "round_trip": _round_trips(transfers, uploads, downloads),
        }
        for pattern, entries in patterns.items():
            if place := ledger.claim({entry: entry.time_s for entry in entries}):
                moved = sum(entry.calls * entry.op.bytes for entry in entries)
                yield cls.model_validate(
                    {**place, "pattern": pattern, "copies": calls_in(entries), "bytes": moved}
                )

    @property
    def title(self) -> str:
        return {
            "same": "The same tensor is uploaded to the GPU again and again",
            "parameters": "Weights are uploaded to the GPU in every call",
            "round_trip": "Data makes a round trip from the GPU to the CPU and back",
        }[self.pattern]

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.copies, 'transfer')} carried {show(self.bytes, 'B')} over the link between the "
            f"host and the GPU, and took {seconds(self.time_s)}."
        )

    @property
    def fix(self) -> str:
        if self.pattern == "round_trip":
            return (
                "# Leave out .cpu() and .numpy(), and use the PyTorch function on the GPU.\n"
                "y = torch.sort(x).values  # not torch.from_numpy(np.sort(x.cpu().numpy())).cuda()"
            )
        return (
            "# Upload it once, before the step. In a module, a buffer moves with model.to(device).\n"
            'self.register_buffer("table", table)'
        )


def _goes(direction: str, entry: Entry) -> bool:
    return any(direction in launch.name for launch in entry.launches)


def _round_trips(transfers: list[Entry], uploads: list[Entry], downloads: list[Entry]) -> list[Entry]:
    """A download, and next an upload of as many elements."""
    up, down = set(uploads), set(downloads)
    trips = []
    for first, second in pairwise(transfers):
        if first in down and second in up:
            if math.prod(first.op.out_shape) == math.prod(second.op.out_shape):
                trips += [first, second]
    return trips
