"""The optimiser makes many passes over the parameters, where a fused one makes one."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import Finding, counted
from brrrlab.measurement.ledger import Entry, Ledger, calls_in


class UnfusedOptimizer(Finding):
    kind: Literal["unfused_optimizer"] = "unfused_optimizer"
    operators: Tally
    bytes: Amount
    fused_bytes: Amount
    one_by_one: bool
    is_handwritten: bool = False
    """Whether its step is in the user's own code, and so has no `fused=True`."""

    order: ClassVar[int] = 120
    lab: ClassVar[str] = "training"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = ledger.where(_is_an_update)
        names = {entry.op.name for entry in entries}
        if any("_fused_" in name for name in names):
            return
        operators = [
            entry for entry in entries if entry.activity == "operator" and entry.op.on_gpu == ledger.on_gpu
        ]
        if not ledger.from_a_file:
            operators = [entry for entry in operators if entry.op.bytes]
        if len(operators) < 2:
            return
        if (
            ledger.from_a_file
        ):  # Its bytes are unknown, but each kind of operator is a pass over the parameters.
            passes = len({entry.op.name for entry in operators})
            saving = {entry: min(0.5, 1 - 1 / passes) * entry.busy_s for entry in operators}
        else:
            saving = dataflow.saving_by_fusion(operators)
        # A fused step is launched from Python too, at about half the cost of the `foreach` one.
        one_by_one = not any("_foreach_" in name for name in names)
        launching_share = 0.9 if one_by_one else 0.5
        stake = {entry: launching_share * entry.idle_s + saving.get(entry, 0) for entry in entries}
        if place := ledger.claim(stake):
            saw_every_tensor = not ledger.from_a_file and calls_in(operators) == len(operators)
            yield cls(
                **place,
                operators=calls_in(operators),
                bytes=sum(entry.calls * entry.op.bytes for entry in operators),
                fused_bytes=dataflow.fused_bytes(operators) if saw_every_tensor else 0,
                one_by_one=one_by_one,
                is_handwritten=not ledger.from_a_file and not any(entry.site.called for entry in operators),
            )

    @property
    def title(self) -> str:
        if self.one_by_one:
            return "The optimiser is not fused, and loops over the parameters one by one"
        return "The optimiser is not fused"

    @property
    def evidence(self) -> str:
        if not self.fused_bytes:
            return (
                f"Its step ran {counted(self.operators, 'operator')}, where a fused one makes a single pass."
            )
        return (
            f"Its step ran {counted(self.operators, 'operator')}, which moved {show(self.bytes, 'B')}. "
            f"One fused kernel would move {show(self.fused_bytes, 'B')} (both modelled)."
        )

    @property
    def fix(self) -> str:
        if self.is_handwritten:
            lines = []
            if self.one_by_one:
                lines.append("# Update all of the parameters with each operator.")
                lines.append("torch._foreach_lerp_(means, grads, 0.1)  # not mean.lerp_(...) for each")
            lines += ["# The compiler can fuse the passes.", "optimizer.step = torch.compile(optimizer.step)"]
            return "\n".join(lines)
        return "# Adam and SGD take this too.\noptimizer = torch.optim.AdamW(parameters, lr, fused=True)"

    @property
    def attempt(self) -> str | None:
        return None if self.is_handwritten else "fused_optimizer"


def _is_an_update(entry: Entry) -> bool:
    return entry.site.phase == "optimizer" and not entry.site.compiled and not entry.op.matmul_flops
