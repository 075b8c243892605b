"""A line works out the same result again and again, from tensors that have not changed."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, counted, operands, seconds, times
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, Stake, heaviest
from brrrlab.measurement.operators import Op

# Without a recipe, `x * 2` and `x * 3` look alike. These operators take no number that matters.
DECIDED_BY_TENSORS = {
    *("mm", "addmm", "bmm", "baddbmm", "mv", "convolution", "clone", "_to_copy"),
    *("linalg_inv_ex", "linalg_cholesky_ex", "_linalg_solve_ex", "native_layer_norm"),
}
# In place, these leave a part of the tensor as it was, and are not counted as reading it.
WRITES_A_PART = re.compile(r"(scatter|index_|put).*_$")
MOST_RESULTS = 16  # An operator with more updates a list of parameters.
MOST_STEPS = 8
LEAST = 2 * NEGLIGIBLE


class RepeatedWork(Finding):
    kind: Literal["repeated_work"] = "repeated_work"
    call: str
    operands: str
    turns: Tally
    is_a_cast: bool
    other_operators: Tally = 0
    """How many more repeat, each counted once."""

    order: ClassVar[int] = 215
    lab: ClassVar[str] = "roofline"
    needs = ("dataflow", "every_link")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        # On a CPU, NumPy or a loader's worker can change a tensor with no operator to show for it.
        if not ledger.on_gpu or not ledger.could_matter(ledger.entries, LEAST):
            return
        originals = _originals(ledger.entries)
        # A loop whose every turn is the same repeats its work on purpose, to time it.
        alike = {*originals, *originals.values()}
        stake: Stake = {}
        for entry in reversed(originals):  # Last first: what only leads up to needless work is needless too.
            leads_to_more = any(reader in stake for reader in entry.readers)
            if leads_to_more or (not _is_scratch(entry) and _meets_new_data(entry, alike)):
                stake[entry] = entry.busy_s
        if place := ledger.claim(stake, idle=False, least=LEAST):
            main = heaviest(stake, place)
            repeats = sum(original is originals[main] for original in originals.values())
            is_a_cast = main.op.plain_name == "_to_copy"
            yield cls(
                **place,
                call=main.op.plain_name if main.called_as.startswith("_") else main.called_as,
                operands=operands(main.op),
                turns=repeats + 1,
                is_a_cast=is_a_cast,
                other_operators=len({originals[entry] for entry in stake}) - 1,
            )

    @property
    def title(self) -> str:
        if self.is_a_cast:
            return "The same tensor is cast to another dtype again and again"
        if self.other_operators:
            return "The same result is worked out again and again"
        return f"`{self.call}` works out the same result again and again"

    @property
    def evidence(self) -> str:
        text = f"`{self.call}` ran {times(self.turns)} on the same {self.operands or 'arguments'}, "
        text += "unchanged in between. "
        if self.other_operators:
            text += f"{counted(self.other_operators, 'other operator')} repeated in the same way. "
        return f"{text}Work that had already been done took {seconds(self.time_s)}."

    @property
    def fix(self) -> str:
        if self.is_a_cast:
            return (
                "# Convert once, before the loop. Autocast keeps only the casts of weights that it trains.\n"
                "model = model.to(torch.bfloat16)"
            )
        return (
            "# Work it out once, before the loop, if there is the memory to keep it.\n"
            "keys = project(memory)\n"
            "for step in range(steps):\n"
            "    x = attend(x, keys)  # not attend(x, project(memory))"
        )


def _originals(entries: list[Entry]) -> dict[Entry, Entry]:
    """For each entry that repeats an earlier one, the first of their kind."""
    first_by_inputs: dict[object, Entry] = {}
    originals: dict[Entry, Entry] = {}
    last_writers: dict[int, Entry] = {}

    def contents_of(storage: int) -> object:
        """A tensor from before the call is known by its address, and any other by what first made it."""
        writer = last_writers.get(storage)
        if writer is None:
            return storage
        position = [written.storage for written in writer.op.writes].index(storage)
        return originals.get(writer, writer), position

    for entry in entries:
        op = entry.op
        if op.on_gpu and not op.backward and op.family != "transfer" and _is_decided_by_its_inputs(op):
            storages = [access.storage for access in op.reads] + _partly_written(op)
            inputs = tuple(map(contents_of, storages))
            sizes = (op.shapes, op.strides, op.out_shape, op.write_bytes)
            first = first_by_inputs.setdefault((entry.line, op.name, op.recipe, sizes, inputs), entry)
            if first is not entry:
                originals[entry] = first
        for access in op.writes:
            last_writers[access.storage] = entry
    return originals


def _is_decided_by_its_inputs(op: Op) -> bool:
    if op.recipe:
        return 0 < len(op.writes) <= MOST_RESULTS
    reads_no_slice = all(access.bytes == access.storage_bytes for access in op.reads)
    return reads_no_slice and op.plain_name in DECIDED_BY_TENSORS


def _partly_written(op: Op) -> list[int]:
    """The storages that keep some of what they held, which is then as good as an input."""
    storages = []
    for access in op.writes:
        written_bytes = sum(other.bytes for other in op.writes if other.storage == access.storage)
        if written_bytes < access.storage_bytes or WRITES_A_PART.search(op.name):
            storages.append(access.storage)
    return storages


def _is_scratch(entry: Entry) -> bool:
    """A fresh tensor that is then updated in place, such as a sum's zeros, could not be made just once."""
    if entry.op.family != "movement":
        return False
    made = {access.storage for access in entry.op.writes}
    return any(access.storage in made for reader in entry.readers for access in reader.op.writes)


def _meets_new_data(entry: Entry, alike: set[Entry]) -> bool:
    """Whether its result, or what is made of that alone, is soon combined with a tensor that does change."""
    made_of_it = [entry]
    for step in made_of_it:  # The list grows as readers are found.
        for reader in step.readers:
            if reader.op.backward or reader in made_of_it:
                continue
            others = {source for source in reader.sources if source and source not in made_of_it}
            if others - alike:
                if len(reader.op.shapes) > 1:  # Adding to a running total of one number does not count.
                    return True
            elif len(made_of_it) < MOST_STEPS:
                made_of_it.append(reader)
    return False
