"""Three matrices are multiplied in the order that takes far more arithmetic.

With A of m×k, B of k×n and C of n×p, the two orders give the same result:

    (A @ B) @ C takes m·n·(k + p) multiply-adds
    A @ (B @ C) takes k·p·(m + n)

A low-rank adapter hides such a chain behind a sum: (W + A @ B) @ C is W @ C + A @ (B @ C). There the cost is
less in arithmetic than in the m×n matrices that are written and read, and in the gradient of that size.
"""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, seconds
from brrrlab.measurement.ledger import Entry, Ledger, Stake, grouped, heaviest

FAR_MORE = 4  # Times the arithmetic.
THIN = 8  # An adapter's factors hold under an eighth of the elements of their product.


class MatmulOrder(Finding):
    kind: Literal["matmul_order"] = "matmul_order"
    product: tuple[Tally, Tally]
    """The shape of the result in between."""
    times_the_flops: Amount
    is_merged: bool = False
    """Whether the product was added to a weight on its way."""

    order: ClassVar[int] = 157
    lab: ClassVar[str] = "roofline"
    needs = ("dataflow", "every_link")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        yield from cls._find_chains(ledger)
        yield from cls._find_merges(ledger)

    @classmethod
    def _find_chains(cls, ledger: Ledger) -> Iterator[Self]:
        stake: Stake = {}
        ratios: dict[Entry, tuple[Entry, float]] = {}
        for first in ledger.where(lambda entry: entry.op.plain_name in ("mm", "bmm")):
            second = _only_reader(first)
            if second and (ratio := _times_the_flops(first, second)) >= FAR_MORE:
                for entry in (first, second):
                    stake[entry] = (1 - 1 / ratio) * entry.busy_s
                    ratios[entry] = first, ratio
        if place := ledger.claim(stake, idle=False):
            first, ratio = ratios[heaviest(stake, place)]
            rows, columns = first.op.out_shape[-2:]
            yield cls(**place, product=(rows, columns), times_the_flops=ratio)

    @classmethod
    def _find_merges(cls, ledger: Ledger) -> Iterator[Self]:
        stake: Stake = {}
        firsts: dict[Entry, Entry] = {}
        backward = grouped(ledger.where(_is_a_backward_product), lambda e: (e.line, e.site.module))
        for first in ledger.where(_is_of_thin_factors):
            merging, second = _merging(first)
            if not second:
                continue
            gradients = _gradients(first, backward.get((first.line, first.site.module), []))
            steps = merging + gradients
            spent_s = sum(step.busy_s for step in steps)
            # The backward pass has two matmuls for each one of the forward pass.
            instead_s = (3 if gradients else 1) * _applying_the_factors_s(first, second, ledger)
            if spent_s > 2 * instead_s:
                stake |= {step: (1 - instead_s / spent_s) * step.busy_s for step in steps}
                firsts |= dict.fromkeys(steps, first)
        if place := ledger.claim(stake, idle=False):
            rows, columns = firsts[heaviest(stake, place)].op.out_shape
            yield cls(**place, product=(rows, columns), times_the_flops=1, is_merged=True)

    @property
    def title(self) -> str:
        if self.is_merged:
            return "Two thin factors are multiplied out into a full weight, which is used once"
        return "A chain of matmuls is multiplied in the costly order"

    @property
    def evidence(self) -> str:
        rows, columns = self.product
        if self.is_merged:
            return (
                f"One matmul made a {rows:,}×{columns:,} product, which was added to a matrix and then only "
                f"multiplied again. Work on matrices of that size took {seconds(self.time_s)} more than "
                "applying the factors one after the other would (modelled)."
            )
        return (
            f"One matmul made a {rows:,}×{columns:,} product, which the next only multiplied again. That is "
            f"{self.times_the_flops:,.0f} times the FLOPs of bracketing them the other way."
        )

    @property
    def fix(self) -> str:
        if self.is_merged:
            return (
                "# Apply the factors to the activations. Or, if they are not trained, merge them just once.\n"
                "y = F.linear(x, weight) + F.linear(F.linear(x, down), up)  # not weight + up @ down"
            )
        return (
            "# Multiply the pair with the smaller product first.\n"
            "y = a @ (b @ x)  # not a @ b @ x\n"
            "y = torch.linalg.multi_dot([a, b, x])  # This chooses the order for you."
        )


def _only_reader(first: Entry) -> Entry | None:
    """The matmul that takes the whole product as a factor, if nothing else has a use for it."""
    readers = {reader for reader in first.readers if not reader.op.backward}
    if first.op.backward or first.op.is_kept or len(readers) != 1:
        return None
    [second] = readers
    is_a_product = second.op.plain_name in ("mm", "bmm", "mv") and len(second.sources) == 2
    return second if is_a_product else None


def _times_the_flops(first: Entry, second: Entry) -> float:
    """How many times the arithmetic of the other order these two take. 0 if there is no other order."""
    m, k = first.op.shapes[0][-2:]
    n = first.op.out_shape[-1]
    # A product that is reshaped before its next use is no link of a chain. One that is transposed is.
    *batch, _, _ = first.op.out_shape
    if second.op.shapes[second.sources.index(first)] not in ((*batch, m, n), (*batch, n, m)):
        return 0
    # The first takes m·n·k multiply-adds and the second m·n·p, on whichever side the third matrix is.
    p = k * second.op.matmul_flops / first.op.matmul_flops
    return m * n * (k + p) / (k * p * (m + n))


def _is_of_thin_factors(entry: Entry) -> bool:
    op = entry.op
    if op.plain_name not in ("mm", "addmm") or op.backward or op.is_kept or len(op.shapes) < 2:
        return False
    (m, k), (_, n) = op.shapes[-2:]
    return THIN * k * (m + n) < m * n


def _merging(first: Entry) -> tuple[list[Entry], Entry | None]:
    """The steps from the product to the merged weight, and the one matmul that takes it, if any."""
    shape = first.op.out_shape
    either_way = (shape, shape[::-1])
    is_merged = first.op.plain_name == "addmm" and first.op.shapes[0] == shape
    steps = [first]
    while True:
        readers = {reader for reader in steps[-1].readers if not reader.op.backward}
        if len(readers) != 1:
            return [], None
        [reader] = readers
        op = reader.op
        if op.plain_name in ("mm", "addmm"):
            is_a_factor = steps[-1] in reader.sources[-2:] and set(op.shapes[-2:]) & set(either_way)
            return (steps, reader) if is_merged and is_a_factor else ([], None)
        if op.out_shape not in either_way:
            return [], None
        # A weight is from before the call. A sum with anything newer is one of activations, as in a residual.
        if op.plain_name in ("add", "sub") and op.shapes == (op.out_shape,) * 2 and _has_a_weight(reader):
            is_merged = True
        elif not _only_scales(reader):
            return [], None
        steps.append(reader)


def _has_a_weight(entry: Entry) -> bool:
    for source in entry.sources:
        if source is None or (source.op.plain_name in ("_to_copy", "clone") and source.sources == (None,)):
            return True
    return False


def _only_scales(entry: Entry) -> bool:
    return entry.op.plain_name in ("mul", "div", "_to_copy") and len(entry.op.shapes) == 1


def _is_a_backward_product(entry: Entry) -> bool:
    return entry.op.backward and entry.op.plain_name == "mm"


def _gradients(first: Entry, backward_products: list[Entry]) -> list[Entry]:
    """The backward steps that make or read the product's gradient, unless the weight itself needs it."""
    elements = math.prod(first.op.out_shape)
    steps: list[Entry] = []
    for product in backward_products:
        if product.op.matmul_flops != first.op.matmul_flops or len(product.sources) != 2:
            continue
        for shape, source in zip(product.op.shapes, product.sources, strict=True):
            if math.prod(shape) != elements:
                continue
            steps.append(product)
            while source and _only_scales(source) and source.sources:
                steps.append(source)
                source = source.sources[0]
            if source and _is_a_backward_product(source) and not source.op.is_kept:
                steps.append(source)
    members = set(steps)
    needless = []
    for step in dict.fromkeys(steps):
        is_full_size = math.prod(step.op.out_shape) == elements
        if not is_full_size or members.issuperset(step.readers):
            needless.append(step)
    return needless


def _applying_the_factors_s(first: Entry, second: Entry, ledger: Ledger) -> float:
    """Thin matmuls wait for memory: they read the activations, and their result is added to the layer's."""
    m, n = first.op.out_shape
    rows = second.op.matmul_flops / (2 * m * n)
    element_bytes = first.op.write_bytes / (m * n)
    moved_bytes = rows * (m + n) * element_bytes + 3 * second.op.write_bytes
    rank = first.op.shapes[-1][0]
    arithmetic_s = second.floor_s * rank * (m + n) / (m * n)
    return max(moved_bytes / ledger.ceilings["memory"], arithmetic_s) / WELL_TUNED
