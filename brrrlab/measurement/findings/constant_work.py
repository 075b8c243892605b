"""Without training, a call works out something from the weights alone. Every call gets the same result."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, counted, operands, seconds
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, Stake, heaviest

LEAST = 2 * NEGLIGIBLE


class ConstantWork(Finding):
    kind: Literal["constant_work"] = "constant_work"
    call: str
    operands: str
    operators: Tally

    order: ClassVar[int] = 216
    lab: ClassVar[str] = "inference"
    needs = ("dataflow", "every_link")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        if any(entry.op.backward or entry.site.phase == "optimizer" for entry in ledger.entries):
            return  # The next call will have other weights.
        constant = _made_of_weights(ledger.entries)
        stake: Stake = {}
        for entry in reversed(constant):  # Last first: what leads up to such work is part of it.
            # A result that nothing else takes up, such as the weights' norm, is what was asked for.
            if any(reader in stake or reader not in constant for reader in entry.readers):
                stake[entry] = entry.time_s
        if place := ledger.claim(stake, least=LEAST):
            main = heaviest(stake, place)
            yield cls(**place, call=main.called_as, operands=operands(main.op), operators=len(stake))

    @property
    def title(self) -> str:
        return "Each call works out the same result from the weights alone"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.operators, 'operator')}, such as `{self.call}` on {self.operands}, read nothing "
            f"but parameters and what was made of them, and took {seconds(self.time_s)}. "
            "The call does not train those parameters."
        )

    @property
    def fix(self) -> str:
        return (
            "# Work it out once after loading the weights, if there is the memory to keep it.\n"
            'self.register_buffer("ready", prepare(self.weight).detach())\n'
            "# For weight_norm, spectral_norm and the like:\n"
            'torch.nn.utils.parametrize.remove_parametrizations(layer, "weight")'
        )


def _made_of_weights(entries: list[Entry]) -> dict[Entry, None]:
    """The operators whose every input is a parameter, or the result of another of them. In order."""
    written = {access.storage for entry in entries for access in entry.op.writes}
    constant: dict[Entry, None] = {}
    for entry in entries:
        op = entry.op
        if not op.reads or not op.recipe or op.family == "transfer":  # With no recipe, it may be random.
            continue
        older = [access for access, source in zip(op.reads, entry.sources, strict=True) if source is None]
        are_weights = len(older) == op.parameters and all(access.storage not in written for access in older)
        if are_weights and all(source in constant for source in entry.sources if source):
            constant[entry] = None
    return constant
