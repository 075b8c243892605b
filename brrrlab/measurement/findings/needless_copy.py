"""A tensor is copied only so that the next operator can read the copy."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement.findings.base import Finding, operands, seconds
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, calls_in, grouped, heaviest

How = Literal["repeat", "layout", "cast", "join", "clone"]
FIXES: dict[How, str] = {
    "repeat": (
        "# Broadcasting and expand copy nothing.\n"
        "y = x + bias[None]  # not bias.repeat(n, 1)\n"
        "out = F.scaled_dot_product_attention(q, k, v, enable_gqa=True)  # not repeated k and v"
    ),
    "layout": (
        "# Most operators take a transposed view as it is. Or store the tensor in the layout that is used.\n"
        "y = x.transpose(1, 2) @ w  # without .contiguous()"
    ),
    "cast": (
        "# Convert once, outside the step, and stay in that dtype. torch.compile fuses the other casts.\n"
        "model = model.to(torch.bfloat16)"
    ),
    "join": (
        "# Allocate the whole once, outside the step, and write only what is new.\n"
        "cache[:, position : position + n] = new"
    ),
    "clone": "# An operator that is not in place leaves its input alone.\ny = x * 2  # not x.clone().mul_(2)",
}
# Every model makes some copies that it cannot do without, so a few per cent say nothing.
LEAST = 2 * NEGLIGIBLE
COPIES = ("clone", "_to_copy", "repeat", "cat", "stack", "constant_pad_nd")


class NeedlessCopy(Finding):
    kind: Literal["needless_copy"] = "needless_copy"
    how: How
    call: str
    copies: Tally
    bytes: Amount
    operands: str

    order: ClassVar[int] = 220
    lab: ClassVar[str] = "memory"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        for how, entries in grouped(ledger.where(_is_a_copy), _how).items():
            stake = {entry: entry.busy_s for entry in entries}
            if place := ledger.claim(stake, idle=False, least=LEAST):
                main = heaviest(stake, place)
                yield cls(
                    **place,
                    how=how,
                    call=main.called_as,
                    copies=calls_in(entries),
                    bytes=sum(entry.calls * entry.op.bytes for entry in entries),
                    operands=operands(main.op, most=1),
                )

    @property
    def title(self) -> str:
        return {
            "repeat": f"`{self.call}` copies data that broadcasting could share",
            "layout": f"`{self.call}` copies a tensor only to change its layout",
            "cast": "Casts copy tensors from one dtype to another",
            "join": f"`{self.call}` copies its inputs into a new tensor",
            "clone": "`clone` makes a copy that is only passed on",
        }[self.how]

    @property
    def evidence(self) -> str:
        return (
            f"It made {self.copies:,} {'copy' if self.copies == 1 else 'copies'}, as of {self.operands}, "
            f"moving {show(self.bytes, 'B')} (modelled) in {seconds(self.time_s)} with no arithmetic. "
            "Other operators then read the result from memory again."
        )

    @property
    def fix(self) -> str:
        return FIXES[self.how]


def _is_a_copy(entry: Entry) -> bool:
    op = entry.op
    if op.family != "movement" or not entry.busy_s or entry.regime != "bandwidth" or entry.site.compiled:
        return False
    # A copy that nothing reads is the result that was asked for.
    return bool(entry.readers) and (op.plain_name in COPIES or entry.called_as == "repeat_interleave")


def _how(entry: Entry) -> How:
    op = entry.op
    was_expanded = bool(op.strides) and op.write_bytes >= 2 * op.read_bytes and 0 in op.strides[0]
    if entry.called_as in ("repeat", "tile", "repeat_interleave") or was_expanded:
        return "repeat"
    if op.plain_name in ("cat", "stack", "constant_pad_nd"):
        return "join"
    if op.plain_name == "_to_copy":
        return "cast"
    return "clone" if entry.called_as == "clone" else "layout"
