"""torch.cat in a loop copies everything so far at each turn."""

from collections.abc import Iterator
from math import inf, prod
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.findings.base import Finding, times
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, grouped
from brrrlab.measurement.operators import Site

FEWEST_TURNS = 3


class GrowingCat(Finding):
    kind: Literal["growing_cat"] = "growing_cat"
    turns: Tally
    bytes: Amount
    result_bytes: Amount
    is_used_meanwhile: bool = False
    """Whether each turn reads all that there is so far, as attention reads a KV cache."""

    order: ClassVar[int] = 130
    lab: ClassVar[str] = "memory"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        cats = ledger.where(lambda entry: entry.op.plain_name == "cat" and not entry.op.backward)
        for at_one_line in grouped(cats, lambda entry: entry.line).values():
            members = set(at_one_line)
            growing = [entry for entry in at_one_line if not members.isdisjoint(entry.sources)]
            if len(growing) < FEWEST_TURNS:
                continue
            if calls_in(at_one_line) == len(at_one_line):
                results = [entry for entry in growing if members.isdisjoint(entry.readers)]
                result_bytes = sum(entry.op.write_bytes for entry in results)
            else:
                growing, result_bytes = _across_gaps(at_one_line, growing)
            written = sum(entry.calls * entry.op.write_bytes for entry in growing)
            wasted_share = 1 - result_bytes / max(written, 1)
            if place := ledger.claim({entry: wasted_share * entry.busy_s for entry in growing}, idle=False):
                yield cls(
                    **place,
                    turns=calls_in(growing),
                    bytes=written,
                    result_bytes=result_bytes,
                    is_used_meanwhile=_is_used_meanwhile(growing[0]),
                )

    @property
    def title(self) -> str:
        return "torch.cat in a loop copies everything so far at each turn"

    @property
    def evidence(self) -> str:
        return (
            f"This line fed its own result back into `cat` {times(self.turns)}, and wrote "
            f"{show(self.bytes, 'B')} to build {show(self.result_bytes, 'B')} (modelled). "
            "Each turn copies again all that the turn before it wrote."
        )

    @property
    def fix(self) -> str:
        if self.is_used_meanwhile:
            return (
                "# Allocate the whole once, with room to spare. Write what is new, and read a view.\n"
                "cache[:, :, length : length + n] = new\n"
                "so_far = cache[:, :, : length + n]"
            )
        return (
            "# Collect the pieces in a list and join them once,\n"
            "result = torch.cat(pieces)\n"
            "# or allocate the whole once and fill it.\n"
            "result[start : start + len(piece)] = piece"
        )


def _across_gaps(cats: list[Entry], seen_growing: list[Entry]) -> tuple[list[Entry], int]:
    """In a skimmed call: the cats that grow, and the bytes that they build.

    Links break wherever turns were not traced. So a cat that is seen to grow is taken to go on until its
    result gets smaller, and what it builds is its first result plus each turn's new piece.
    """
    sites = {entry.site for entry in seen_growing}
    linked = set(seen_growing)
    growing = []
    built_bytes = 0.0
    last_sizes: dict[Site, float] = {}
    for entry in cats:
        if entry.site not in sites:
            continue
        size = prod(entry.op.out_shape)
        new_share = 1.0
        if entry in linked or size >= last_sizes.get(entry.site, inf):
            growing.append(entry)
            new_share -= max(prod(shape) for shape in entry.op.shapes) / max(size, 1)
        built_bytes += entry.calls * entry.op.write_bytes * new_share
        last_sizes[entry.site] = size
    return growing, round(built_bytes)


def _is_used_meanwhile(cat: Entry) -> bool:
    others = [reader for reader in cat.readers if reader.op.plain_name != "cat" and not reader.op.backward]
    return any(reader.op.read_bytes >= cat.op.write_bytes for reader in others)
