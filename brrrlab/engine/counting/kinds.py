"""Sorts the steps of a long call into kinds, within which one step can stand for another.

Steps of one *kind* have the same operator, site, types and layout, and nearly the same sizes. Generating text
with a cache meets new shapes at every token, and yet only a few kinds:

    tokens in the cache    100 101 102 ... 110   111 112 ... 122   123 ...
    kind                   [       first     ]   [   second    ]   [ third
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain

from brrrlab.engine.counting.price_list import Price
from brrrlab.measurement.operators import WORK_FIGURES, Op, Site, Step

# The most that a size, the bytes or the FLOPs may differ from those of a kind's first step, as a ratio.
# Examples are mostly a kind's earliest steps, so a growing operator's time can read 5% too low.
SIMILAR = 1.1
MOST_COMPARED = 64  # Of the latest kinds at one site, so that sizes at random take no quadratic time.


@dataclass(slots=True)
class Kind:
    first: Op
    listed: Step
    unlisted: Step
    is_outgrowth: bool
    """Whether its steps have just grown, or shrunk, out of another kind."""
    was_seen: bool
    examples: list[Op] = field(default_factory=list)
    """The listed steps that stand for the others."""
    repeats: Counter[Price] = field(default_factory=Counter)
    """How many steps at each price are not listed."""
    most_held_bytes: int = 0

    def share_out(self, number: int) -> None:
        """Let each example stand for its share of the repeats, and mark it with this kind's `number`."""
        repeats = self.repeats.total()
        if not repeats:
            return
        mean = Op(self.first.name, self.first.family)
        for figure in WORK_FIGURES:
            total = sum(getattr(price.op, figure) * calls for price, calls in self.repeats.items())
            setattr(mean, figure, total / repeats)
        each, left_over = divmod(repeats, len(self.examples))
        for position, op in enumerate(reversed(self.examples)):
            op.stand_for(each + (position < left_over), like=mean)
            op.kind = number
        last = self.examples[-1]
        last.held_bytes = max(last.held_bytes, self.most_held_bytes)


class Kinds:
    def __init__(self) -> None:
        self._by_price: dict[tuple[Price, Site, bool], Kind] = {}
        self._by_form: dict[tuple[object, ...], list[Kind]] = defaultdict(list)

    def of(self, name: str, price: Price, site: Site, is_backward: bool) -> Kind:
        key = (price, site, is_backward)
        kind = self._by_price.get(key)
        if kind is None:
            kind = self._by_price[key] = self._similar_or_new(name, price.op, site, is_backward)
        return kind

    def share_out(self) -> None:
        for number, kind in enumerate(chain.from_iterable(self._by_form.values()), start=1):
            kind.share_out(number)

    def _similar_or_new(self, name: str, op: Op, site: Site, is_backward: bool) -> Kind:
        kinds = self._by_form[site, is_backward, *_form_of(op)]
        is_outgrowth = False
        for kind in reversed(kinds[-MOST_COMPARED:]):
            ratio = _largest_ratio(kind.first, op)
            if ratio <= SIMILAR:
                return kind
            is_outgrowth = is_outgrowth or ratio <= SIMILAR**2
        listed, unlisted = Step(name, is_backward, True), Step(name, is_backward, False)
        kinds.append(Kind(op, listed, unlisted, is_outgrowth, was_seen=is_outgrowth))
        return kinds[-1]


def _form_of(op: Op) -> tuple[object, ...]:
    """All but the sizes. A layout is the order of an operand's strides, which can matter greatly."""
    layouts = tuple(tuple(sorted(range(len(strides)), key=strides.__getitem__)) for strides in op.strides)
    return op.name, op.family, op.dtype, op.dtypes, op.on_gpu, op.dim, op.uncounted, layouts


def _largest_ratio(one: Op, other: Op) -> float:
    pairs = [(getattr(one, figure), getattr(other, figure)) for figure in WORK_FIGURES]
    for shape, other_shape in zip(one.shapes, other.shapes, strict=True):
        pairs += zip(shape, other_shape, strict=False)
    return max(max(pair) / max(min(pair), 1) for pair in pairs)
