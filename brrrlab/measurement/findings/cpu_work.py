"""Tensor work runs on the CPU while the GPU has nothing to do."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, counted, operands, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, heaviest


class CpuWork(Finding):
    kind: Literal["cpu_work"] = "cpu_work"
    operator: str
    operands: str
    operators: Tally

    order: ClassVar[int] = 90
    lab: ClassVar[str] = "overhead"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        if not ledger.on_gpu:
            return
        entries = ledger.where(_is_on_the_cpu)
        stake = {entry: entry.idle_s for entry in entries}
        if place := ledger.claim(stake):
            main = heaviest(stake, place)
            described = operands(main.op)
            if not described and main.op.bytes:  # It makes a tensor out of nothing.
                described = f"{main.op.dtype}{list(main.op.out_shape)}"
            yield cls(**place, operator=main.called_as, operands=described, operators=calls_in(entries))

    @property
    def title(self) -> str:
        return "Tensor work runs on the CPU while the GPU idles"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.operators, 'operator')} worked on tensors on the CPU, and the GPU idled "
            f"for {seconds(self.time_s)} meanwhile. The slowest is `{self.operator}`"
        ) + (f", on {self.operands}." if self.operands else ".")

    @property
    def fix(self) -> str:
        return (
            "# Make the tensor on the GPU, or move it there before the work and not after.\n"
            "noise = torch.randn(shape, device=x.device)  # not torch.randn(shape).to(x.device)"
        )


def _is_on_the_cpu(entry: Entry) -> bool:
    is_step_counter = entry.site.phase == "optimizer" and not entry.op.shapes  # PyTorch keeps those there.
    return entry.activity == "operator" and not entry.op.on_gpu and not is_step_counter
