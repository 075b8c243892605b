"""A tensor is copied only so that the next operator can read the copy."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import Finding, operands, seconds
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, calls_in, grouped, heaviest
from brrrlab.measurement.operators import GATHERS

How = Literal["repeat", "layout", "cast", "join", "clone", "gather", "shift"]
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
    "gather": (
        "# Reorder only what differs between the rows that trade places.\n"
        "own_keys = own_keys[parents]  # but not the encoder's keys, which the beams of one input share"
    ),
    "shift": (
        "# Leave the rest where it is. Overwrite the oldest slot, and remember which that was.\n"
        "history[:, step % depth] = new  # not history[:, :-1] = history[:, 1:].clone()"
    ),
}
# Converting the model itself would have the optimiser round small updates away.
CAST_IN_TRAINING = (
    "# Mixed precision needs its casts, but the compiler can fuse many into the kernels beside them.\n"
    "model = torch.compile(model)"
)
# Every model makes some copies that it cannot do without, so a few per cent say nothing.
LEAST = 2 * NEGLIGIBLE
COPIES = ("clone", "_to_copy", "repeat", "cat", "stack", "constant_pad_nd")
FEWEST_ORDERS = 3


class NeedlessCopy(Finding):
    kind: Literal["needless_copy"] = "needless_copy"
    how: How
    call: str
    copies: Tally
    bytes: Amount
    operands: str
    trains: bool = False

    order: ClassVar[int] = 220
    lab: ClassVar[str] = "memory"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        copies = ledger.where(_is_a_copy)
        fusable = _steps_of_arithmetic(copies, ledger)
        copies = [entry for entry in copies if entry not in fusable] + _idle_gathers(ledger)
        for how, entries in grouped(copies, _how).items():
            stake = {entry: entry.busy_s for entry in entries}
            if how == "shift":  # The copy back is needless too.
                stake |= {reader: reader.busy_s for entry in entries for reader in entry.readers}
            if place := ledger.claim(stake, idle=False, least=LEAST):
                main = heaviest(stake, place)
                yield cls(
                    **place,
                    how=how,
                    call=main.called_as,
                    copies=calls_in(stake),
                    bytes=sum(entry.calls * entry.op.bytes for entry in stake),
                    operands=operands(main.op, most=1),
                    trains=any(entry.op.backward for entry in entries),
                )

    @property
    def title(self) -> str:
        return {
            "repeat": f"`{self.call}` copies data that broadcasting could share",
            "layout": f"`{self.call}` copies a tensor only to change its layout",
            "cast": "Casts copy tensors from one dtype to another",
            "join": f"`{self.call}` copies its inputs into a new tensor",
            "clone": "`clone` makes a copy that is only passed on",
            "gather": f"`{self.call}` copies a whole tensor, and changes nothing in it",
            "shift": "A buffer is copied out and back, only to move its contents along",
        }[self.how]

    @property
    def evidence(self) -> str:
        ending = "Other operators then read the result from memory again."
        if self.how == "shift":
            ending = "Half of them wrote the data back into the tensor that it came from."
        if self.how == "gather":
            ending = "On these inputs, every result that we compared was equal to what it was gathered from."
        return (
            f"It made {self.copies:,} {'copy' if self.copies == 1 else 'copies'}, as of {self.operands}, "
            f"moving {show(self.bytes, 'B')} (modelled) in {seconds(self.time_s)} with no arithmetic. "
            f"{ending}"
        )

    @property
    def fix(self) -> str:
        return CAST_IN_TRAINING if self.how == "cast" and self.trains else FIXES[self.how]

    @property
    def attempt(self) -> str | None:
        return "compiled" if self.how == "cast" and self.trains else None


def _is_a_copy(entry: Entry) -> bool:
    op = entry.op
    if op.family != "movement" or not entry.busy_s or entry.regime != "bandwidth" or entry.site.compiled:
        return False
    # A copy that nothing reads is the result that was asked for.
    return bool(entry.readers) and (
        op.plain_name in COPIES or entry.called_as == "repeat_interleave" or _is_a_shift(entry)
    )


def _is_a_shift(entry: Entry) -> bool:
    """It copies a tensor, or nearly all of one, and the copy is at once written over the original."""
    if entry.op.plain_name not in ("clone", "roll", "cat") or len(entry.readers) != 1 or not entry.op.reads:
        return False
    [reader] = entry.readers
    original = max(entry.op.reads, key=lambda access: access.bytes)
    written = [access.storage for access in reader.op.writes]
    is_written_back = reader.op.plain_name == "copy" and original.storage in written
    return is_written_back and original.bytes >= original.storage_bytes / 2


def _steps_of_arithmetic(copies: list[Entry], ledger: Ledger) -> set[Entry]:
    """The casts and joins that a formula needs, as in unpacking weights. Their cure is to fuse the chain."""
    if not copies:
        return set()
    steps = set()
    for chain in dataflow.chains(ledger.entries, list(filter(dataflow.is_fusable, ledger.entries))):
        if all(entry.op.family == "movement" for entry in chain):
            continue
        members = set(chain)
        for entry in chain:
            stays_inside = all(reader in members or reader.op.backward for reader in entry.readers)
            if _how(entry) == "cast" or (_how(entry) == "join" and stays_inside):
                steps.add(entry)
    return steps


def _idle_gathers(ledger: Ledger) -> list[Entry]:
    """One order may change nothing by chance. It takes a whole line, or one shape in several orders."""
    gathers = ledger.where(lambda entry: entry.op.plain_name in GATHERS and not entry.op.backward)
    idle = []
    for at_one_line in grouped(gathers, lambda entry: entry.line).values():
        ever_changes = any(entry.op.changes_nothing is False for entry in at_one_line)
        for alike in grouped(at_one_line, lambda entry: (entry.op.shapes, entry.op.out_shape)).values():
            if {entry.op.changes_nothing for entry in alike} - {None} != {True}:
                continue
            orders = {entry.sources[-1:] for entry in alike if entry.op.changes_nothing}
            if not ever_changes or len(orders) >= FEWEST_ORDERS:
                idle += alike
    return idle


def _how(entry: Entry) -> How:
    op = entry.op
    if op.plain_name in GATHERS and entry.called_as != "repeat_interleave":
        return "gather"
    if _is_a_shift(entry):
        return "shift"
    was_expanded = bool(op.strides) and op.write_bytes >= 2 * op.read_bytes and 0 in op.strides[0]
    if entry.called_as in ("repeat", "tile", "repeat_interleave") or was_expanded:
        return "repeat"
    if op.plain_name in ("cat", "stack", "constant_pad_nd"):
        return "join"
    if op.plain_name == "_to_copy":
        return "cast"
    return "clone" if entry.called_as == "clone" else "layout"
