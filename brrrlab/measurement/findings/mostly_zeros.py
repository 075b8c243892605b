"""A factor of a matmul is mostly zeros, in a pattern that would let the work on them be skipped.

Such a factor is known by the operator that made it, or by a sample of its rows. Scattered zeros, as after a
ReLU, are no finding until they are nearly all that there is: a dense matmul is quicker than picking them out.
"""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple, Self

from brrrlab.core.data import Amount
from brrrlab.measurement.findings.base import Finding, operands, seconds
from brrrlab.measurement.ledger import Entry, Ledger, Stake, grouped, heaviest
from brrrlab.measurement.operators import PRODUCTS

Matrix = Literal["diagonal", "one-hot", "sparse", "empty rows"]
MAKERS: dict[str, Matrix] = {"diag": "diagonal", "diag_embed": "diagonal", "one_hot": "one-hot"}
FIXES: dict[Matrix, str] = {
    "diagonal": "# Scale the rows or the columns.\ny = scales[:, None] * x  # not torch.diag(scales) @ x",
    "one-hot": (
        "# Look the rows up, or add into them.\n"
        "rows = F.embedding(ids, table)  # not F.one_hot(ids).float() @ table\n"
        "sums.index_add_(0, ids, x)  # not F.one_hot(ids).float().T @ x"
    ),
    "sparse": (
        "# Keep the entries and their places, and not the zeros.\n"
        'y = F.embedding_bag(columns, x, per_sample_weights=values, mode="sum")  # As many in each row.\n'
        "y = sparse @ x  # Or any pattern, with sparse = matrix.to_sparse_csr() made once."
    ),
    "empty rows": (
        "# Multiply only the rows in use. With experts, give each one only the tokens that chose it.\n"
        "rows = is_used.nonzero()[:, 0]\n"
        "out.index_add_(0, rows, x[rows] @ weight)  # not (is_used[:, None] * x) @ weight"
    ),
}
COPIES = ("_to_copy", "clone")
# A narrower matrix has so few zeros that its matmul is about as quick as the alternative.
NARROWEST = 128
SPARSE = 0.99  # Of the elements.
MOSTLY_EMPTY = 0.6  # Of the rows. Picking out the others has a price of its own.


class _Waste(NamedTuple):
    matrix: Matrix
    stake: Stake


class MostlyZeros(Finding):
    kind: Literal["mostly_zeros"] = "mostly_zeros"
    matrix: Matrix
    operands: str
    share: Amount | None = None
    """Of the sampled rows, or of their elements. None if the factor is known by what made it."""

    order: ClassVar[int] = 156  # After attention, whose weights may well round to zero.
    lab: ClassVar[str] = "roofline"
    needs = ("dataflow",)

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        wastes = {}
        # Padding may be embedded as zeros. It has a finding of its own, which covers the later layers too.
        is_padded = any(e.op.padding_share >= MOSTLY_EMPTY / 2 for e in ledger.entries if _looks_up(e))
        for entry in ledger.where(lambda entry: entry.op.plain_name in PRODUCTS):
            waste = _by_its_maker(entry, ledger) or _by_its_values(entry, ledger)
            if waste and not (is_padded and waste.matrix == "empty rows"):
                wastes[entry] = waste
        for matrix, products in grouped(wastes, lambda entry: wastes[entry].matrix).items():
            stake: Stake = {}
            for product in products:
                stake |= wastes[product].stake
            if place := ledger.claim(stake, idle=False):
                main = heaviest({product: stake[product] for product in products}, place)
                share = None
                if main.op.zeros and not _making_of_a_factor(main):
                    share = main.op.zeros.empty_rows_share if matrix == "empty rows" else main.op.zeros.share
                yield cls(**place, matrix=matrix, operands=operands(main.op), share=share)

    @property
    def title(self) -> str:
        if self.matrix == "empty rows":
            return "A matmul multiplies rows that are all zeros"
        return f"A dense matmul multiplies by a {self.matrix} matrix, which is nearly all zeros"

    @property
    def evidence(self) -> str:
        if self.share is None:
            return (
                f"One factor in {self.operands} was made as a {self.matrix} matrix, with one entry in each "
                f"row. Writing it out and multiplying by its zeros took {seconds(self.time_s)}."
            )
        if self.matrix == "empty rows":
            seen = f"{self.share:.0%} held nothing but zeros"
        elif self.matrix == "one-hot":
            seen = "none had more than one entry that was not zero"
        else:
            seen = f"{math.floor(1000 * self.share) / 10}% of the elements were zeros"
        return (
            f"In a sample of the rows of one factor in {self.operands}, {seen}. "
            f"The work on zeros took {seconds(self.time_s)}."
        )

    @property
    def fix(self) -> str:
        return FIXES[self.matrix]


def _looks_up(entry: Entry) -> bool:
    return entry.op.plain_name == "embedding"


def _by_its_maker(product: Entry, ledger: Ledger) -> _Waste | None:
    making = _making_of_a_factor(product)
    if not making:
        return None
    stake = {step: step.busy_s for step in making}
    stake[product] = product.busy_s - _looking_up_s(product, ledger)
    return _Waste(MAKERS[making[0].called_as], stake)


def _by_its_values(product: Entry, ledger: Ledger) -> _Waste | None:
    zeros = product.op.zeros
    if not zeros or len(product.op.shapes) < 2:
        return None
    if zeros.empty_rows_share >= MOSTLY_EMPTY:
        return _Waste("empty rows", {product: zeros.empty_rows_share * product.busy_s})
    if zeros.share < SPARSE:
        return None
    # Each entry that is not zero fetches a row of the other factor, and no tensor core helps with that.
    element_bytes = product.op.write_bytes / math.prod(product.op.out_shape)
    fetched_bytes = (1 - zeros.share) * product.op.matmul_flops / 2 * element_bytes
    remains_s = max(_looking_up_s(product, ledger), fetched_bytes / ledger.ceilings["memory"])
    if remains_s > product.busy_s / 2:
        return None
    stake = {step: step.busy_s for step in _spreading_out(product, zeros.factor, ledger)}
    stake[product] = product.busy_s - remains_s
    return _Waste("one-hot" if zeros.most_nonzeros == 1 else "sparse", stake)


def _looking_up_s(product: Entry, ledger: Ledger) -> float:
    """Scaling or looking up would still read and write as much as the result holds."""
    return 2 * product.op.write_bytes / ledger.ceilings["memory"]


def _making_of_a_factor(product: Entry) -> list[Entry]:
    """The operator that made such a factor, and the casts since. Empty if neither factor is one."""
    for source in product.sources[-2:]:
        casts = []
        while source and source.op.plain_name in COPIES and source.sources and source.called_as not in MAKERS:
            casts.append(source)
            source = source.sources[0]
        if not source or source.called_as not in MAKERS:
            continue
        # `diag` also takes a matrix's diagonal out, and that is a vector with no zeros to speak of.
        if len(source.op.out_shape) >= 2 and source.op.out_shape[-1] >= NARROWEST:
            return [source, *casts]
    return []


def _spreading_out(product: Entry, factor: int, ledger: Ledger) -> list[Entry]:
    """The operators that wrote the factor out in full: its zeros, the entries among them, and casts."""
    if len(product.sources) < 2:
        return []
    elements = math.prod(product.op.shapes[factor - 2])
    steps = []
    step = product.sources[factor - 2]
    while step and math.prod(step.op.out_shape) == elements:
        if step.op.family != "movement" and step.op.plain_name != "eq":
            break
        steps.append(step)
        if step.op.name.endswith("_"):
            step = _writer_before(step, ledger)
        else:
            step = step.sources[0] if step.sources else None
    return steps


def _writer_before(in_place: Entry, ledger: Ledger) -> Entry | None:
    """A scatter reads nothing of the tensor that it writes into, so that is not among its sources."""
    storages = {access.storage for access in in_place.op.writes}
    for entry in reversed(ledger.entries[: ledger.entries.index(in_place)]):
        if any(access.storage in storages for access in entry.op.writes):
            return entry
    return None
