"""A batch looks up a few rows of a large embedding, and its gradient and update cover all of them."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, seconds
from brrrlab.measurement.ledger import Entry, Ledger

FEW_ROWS = 0.05  # Of the table's.


class DenseEmbedding(Finding):
    kind: Literal["dense_embedding"] = "dense_embedding"
    rows: Tally
    lookups: Tally

    order: ClassVar[int] = 115
    lab: ClassVar[str] = "training"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        gradients = ledger.where(_is_mostly_zeros)
        if not gradients:
            return
        stake = {entry: entry.busy_s for entry in gradients}
        # The optimiser's time goes with the bytes of the gradients that it is given.
        updates = ledger.where(lambda entry: entry.site.phase == "optimizer")
        tables_bytes = sum(entry.calls * entry.op.write_bytes for entry in gradients)
        share = tables_bytes / max(tables_bytes, _gradient_bytes(updates))
        left_s = {entry: (1 - share) * entry.busy_s for entry in updates}
        stake |= {entry: share * entry.busy_s for entry in updates}
        place = ledger.claim(stake, idle=False)
        if not place:
            return
        for entry, time_s in left_s.items():
            entry.busy_s = time_s
        main = max(gradients, key=lambda entry: stake[entry])
        other_lines = [line for line in [place["line"], *place["other_lines"]] if line != main.site.line]
        place.update({"file": main.site.file, "line": main.site.line, "other_lines": other_lines})
        place["module"] = main.site.module
        yield cls(**place, rows=main.op.out_shape[0], lookups=_lookups(main))

    @property
    def title(self) -> str:
        return "An embedding's dense gradient covers every row, though few are used"

    @property
    def evidence(self) -> str:
        return (
            f"This line looked up {self.lookups:,} of {self.rows:,} rows. Filling a gradient for all "
            f"of them, and any update of them, took {seconds(self.time_s)}."
        )

    @property
    def fix(self) -> str:
        return (
            "table = nn.Embedding(rows, width, sparse=True)\n"
            "optimizer = torch.optim.SparseAdam(table.parameters())  # SGD and Adagrad take these too."
        )


def _lookups(entry: Entry) -> int:
    return math.prod(entry.op.shapes[0][:-1])


def _is_mostly_zeros(entry: Entry) -> bool:
    if entry.op.plain_name != "embedding_dense_backward":
        return False
    # A table that is also a linear layer's weight has a dense gradient from that, which this is added to.
    for reader in entry.readers:
        if reader.op.backward and any(source and source.op.matmul_flops for source in reader.sources):
            return False
    return _lookups(entry) < FEW_ROWS * entry.op.out_shape[0]


def _gradient_bytes(updates: list[Entry]) -> int:
    sizes = {}
    for entry in updates:
        for access, source in zip(entry.op.reads, entry.sources, strict=True):
            if source and source.site.phase != "optimizer":
                sizes[access.storage] = access.storage_bytes
    return sum(sizes.values())
