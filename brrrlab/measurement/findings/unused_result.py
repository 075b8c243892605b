"""A matmul works out a large result, and only a small part of it is ever read, or none."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount
from brrrlab.measurement.findings.base import Finding, operands, percent
from brrrlab.measurement.ledger import Entry, Ledger, grouped, heaviest

LITTLE = 0.25  # Of the result.


class UnusedResult(Finding):
    kind: Literal["unused_result"] = "unused_result"
    call: str
    operands: str
    shape: list[int]
    read_share: Amount

    order: ClassVar[int] = 145
    lab: ClassVar[str] = "intensity"
    needs = ("dataflow", "every_link")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        products = ledger.where(lambda entry: entry.op.matmul_flops)
        read_shares = {entry: _read_share(entry) for entry in products}
        if ledger.on_gpu:  # On a CPU, NumPy can read a result with no operator to show for it.
            read_shares |= dict.fromkeys(_side_branches(products), 0.0)
        stake = {entry: (1 - share) * entry.busy_s for entry, share in read_shares.items() if share < LITTLE}
        if place := ledger.claim(stake, idle=False):
            main = heaviest(stake, place)
            yield cls(
                **place,
                call=main.called_as,
                operands=operands(main.op),
                shape=list(main.op.out_shape),
                read_share=read_shares[main],
            )

    @property
    def title(self) -> str:
        if not self.read_share:
            return f"Nothing uses what `{self.call}` works out"
        return f"Most of what `{self.call}` works out is thrown away"

    @property
    def evidence(self) -> str:
        read = percent(self.read_share) if self.read_share else "none"
        return (
            f"From {self.operands} it made a result of {self.shape}. Later operators read "
            f"{read} of that, and the call did not keep it."
        )

    @property
    def fix(self) -> str:
        if not self.read_share:
            return (
                "# Call only the part of the model that you need.\n"
                "hidden = model.model(tokens).last_hidden_state  # not the whole, with its head"
            )
        return (
            "# Pick before multiplying, and not after.\n"
            "logits = F.linear(hidden[:, -1], weight)  # not F.linear(hidden, weight)[:, -1]\n"
            "dots = (a * b).sum(-1)  # not (a @ b.T).diagonal()"
        )


def _side_branches(products: list[Entry]) -> list[Entry]:
    """The layers whose result is never used, though their input goes on to something that is."""
    branches = []
    for alike in grouped(products, lambda entry: entry.site).values():
        if alike[0].site.module and not any(_may_be_used(entry) for entry in alike):
            branches += [entry for entry in alike if _has_a_used_sibling(entry)]
    return branches


def _may_be_used(entry: Entry) -> bool:
    """Only for a matmul is it known whether the call kept its result."""
    return bool(entry.readers) or entry.op.is_kept or entry.op.backward or not entry.op.matmul_flops


def _has_a_used_sibling(entry: Entry) -> bool:
    sources = [source for source in entry.sources if source]
    return any(_may_be_used(reader) for source in sources for reader in source.readers)


def _read_share(entry: Entry) -> float:
    """1 where it is unknown: a result that no operator reads may be all that the call is meant to time."""
    if entry.op.is_kept or entry.op.backward or len(entry.op.writes) != 1 or not entry.readers:
        return 1
    read_bytes = 0
    for reader in set(entry.readers):
        for access, source in zip(reader.op.reads, reader.sources, strict=True):
            if source is entry:
                read_bytes += access.bytes
        # The next writer of a part of this storage would hide the readers after it.
        if any(access.storage == entry.op.writes[0].storage for access in reader.op.writes):
            return 1
    return read_bytes / entry.op.writes[0].bytes
