"""float32 matmuls run on the ordinary cores, because TF32 is off or the card has none."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, operands, seconds
from brrrlab.measurement.ledger import Ledger, calls_in, heaviest


class TensorCoresUnused(Finding):
    kind: Literal["tensor_cores_unused"] = "tensor_cores_unused"
    matmuls: Tally
    operands: str
    spent_s: Amount
    speed_up: Amount
    has_tf32: bool

    order: ClassVar[int] = 200
    lab: ClassVar[str] = "tensor-cores"
    needs = ("shapes", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        has_tf32 = "tf32" in ledger.ceilings
        tensor_rate = ledger.ceilings.get("tf32" if has_tf32 else "fp16", 0)
        speed_up = tensor_rate / ledger.ceilings["matmul_fp32"]
        if not ledger.on_gpu or speed_up <= 1:
            return
        entries = ledger.where(
            lambda e: e.op.matmul_flops and e.op.dtype == "float32" and e.regime == "compute"
        )
        stake = {}
        for entry in entries:
            floor_s = max(entry.op.matmul_flops / tensor_rate, entry.op.bytes / ledger.ceilings["memory"])
            stake[entry] = entry.busy_s - max(floor_s / WELL_TUNED, entry.busy_s / speed_up)
        spent_s = sum(entry.calls * entry.busy_s for entry in entries)
        if place := ledger.claim(stake, idle=False):
            described = operands(heaviest(stake, place).op)
            yield cls(
                **place,
                matmuls=calls_in(entries),
                operands=described,
                spent_s=spent_s,
                speed_up=speed_up,
                has_tf32=has_tf32,
            )

    @property
    def title(self) -> str:
        return "float32 matmuls leave the tensor cores unused" + (": TF32 is off" if self.has_tf32 else "")

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.matmuls, 'matmul')} ran in full float32, as in {self.operands}, and waited for "
            f"arithmetic for {seconds(self.spent_s)}. This card's {'TF32' if self.has_tf32 else 'float16'} "
            f"ceiling is {self.speed_up:.1f} times as high."
        )

    @property
    def fix(self) -> str:
        if not self.has_tf32:
            return 'with torch.autocast("cuda", torch.float16):\n    out = model(x)'
        return (
            "# TF32 rounds the inputs of each product to 10 bits of mantissa.\n"
            'torch.backends.cuda.matmul.fp32_precision = "tf32"\n'
            "# Or, faster still, in 16 bits:\n"
            'with torch.autocast("cuda", torch.bfloat16):\n'
            "    out = model(x)"
        )

    @property
    def attempt(self) -> str | None:
        return "tf32" if self.has_tf32 else "autocast"
