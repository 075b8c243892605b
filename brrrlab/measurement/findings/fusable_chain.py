"""Memory-bound operators pass whole tensors to each other, where one kernel would keep them on chip."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, Stake, calls_in, heaviest

MOST_STEPS = 10
LEAST = 1.5 * NEGLIGIBLE  # Compiling has a price of its own.


class FusableChain(Finding):
    kind: Literal["fusable_chain"] = "fusable_chain"
    steps: list[str]
    library_line: str
    chains: Tally
    bytes: Amount
    fused_bytes: Amount

    order: ClassVar[int] = 240
    lab: ClassVar[str] = "fusion"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        candidates = ledger.where(
            lambda e: e.busy_s and dataflow.is_fusable(e) and e.site.compiled != "graph"
        )
        if not ledger.could_matter(candidates, LEAST):
            return
        # A norm's few numbers for each row take no time, and still join the large steps around them.
        links = [entry for entry in ledger.entries if _is_a_small_step(entry)]
        large = set(candidates)
        chains = []
        stake: Stake = {}
        for chain in dataflow.chains(ledger.entries, candidates + links):
            saving = {
                entry: time_s for entry, time_s in dataflow.saving_by_fusion(chain).items() if entry in large
            }
            if len(saving) > 1 and any(saving.values()):
                chains.append(chain)
                stake.update(saving)
        place = ledger.claim(stake, idle=False, least=LEAST)
        if not place:
            return
        # The example is from the named line and module, and from its forward pass if that has one:
        # it is what the user can read.
        at_the_line = [entry for entry in stake if entry.line == (place["file"], place["line"])]
        here = {entry: stake[entry] for entry in at_the_line or stake if entry.site.module == place["module"]}
        forward = {entry: here[entry] for entry in here if not entry.op.backward}
        main = heaviest(forward or here or stake, place)
        example = next(chain for chain in chains if main in chain)
        yield cls(
            **place,
            steps=[entry.op.plain_name for entry in example[:MOST_STEPS]],
            library_line=main.site.library_line,
            chains=calls_in(chain[0] for chain in chains),
            bytes=sum(entry.calls * entry.op.bytes for chain in chains for entry in chain),
            fused_bytes=sum(chain[0].calls * dataflow.fused_bytes(chain) for chain in chains),
        )

    @property
    def title(self) -> str:
        return "A chain of memory-bound operators could be fused into one kernel"

    @property
    def evidence(self) -> str:
        where = f" (in {self.library_line})" if self.library_line else ""
        return (
            f"{counted(self.chains, 'chain')} of separate kernels, such as {' → '.join(self.steps)}{where}, "
            f"moved {show(self.bytes, 'B')}. Fused, they would move {show(self.fused_bytes, 'B')} "
            "(both modelled)."
        )

    @property
    def fix(self) -> str:
        return (
            "# Let the compiler fuse them, or use a built-in that is one kernel, such as F.gelu.\n"
            "step = torch.compile(step)"
        )

    @property
    def attempt(self) -> str | None:
        return "compiled"


def _is_a_small_step(entry: Entry) -> bool:
    is_small = entry.regime in ("overhead", "underfilled") and entry.site.compiled != "graph"
    return is_small and dataflow.can_be_fused(entry)
