"""A matmul's rows do not start on 16-byte boundaries, so the fast tensor-core kernels cannot load them."""

import math
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, operands, percent
from brrrlab.measurement.ledger import Ledger, calls_in, heaviest
from brrrlab.measurement.operators import Op

ELEMENTS_IN_16_BYTES = {"bfloat16": 8, "float16": 8, "tf32": 4, "int8": 16}
SLOW = 0.55  # Of its roof. Some misaligned shapes do well enough.
SMALLEST = 16  # Padding a smaller size, such as an image's 3 channels, would multiply the work.


class Misaligned(Finding):
    kind: Literal["misaligned"] = "misaligned"
    size: Tally
    dtype: str
    operands: str
    kernel: str
    matmuls: Tally
    roof_share: Amount

    order: ClassVar[int] = 180
    lab: ClassVar[str] = "tensor-cores"
    needs = ("shapes", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        if not ledger.on_gpu:
            return
        entries = ledger.where(lambda entry: entry.floor_s < SLOW * entry.busy_s and _odd_size(entry.op))
        stake = {entry: entry.busy_s - entry.floor_s / WELL_TUNED for entry in entries}
        spent_s = sum(entry.calls * entry.busy_s for entry in entries)
        if place := ledger.claim(stake, idle=False):
            main = heaviest(stake, place)
            yield cls(
                **place,
                size=_odd_size(main.op),
                dtype=main.op.dtype,
                operands=operands(main.op),
                kernel=max(main.launches, key=lambda launch: launch.time_s).name if main.launches else "",
                matmuls=calls_in(entries),
                roof_share=sum(entry.calls * entry.floor_s for entry in entries) / spent_s,
            )

    @property
    def title(self) -> str:
        return f"A size of {self.size:,} is misaligned, so the matmul gets a slow kernel"

    @property
    def evidence(self) -> str:
        return (
            f"{self.size:,} elements of {self.dtype} are not a multiple of 16 bytes, which the fast kernels "
            f"need. {counted(self.matmuls, 'matmul')} of such shapes, as in {self.operands}, reached "
            f"{percent(self.roof_share)} of the roof, with the kernel `{self.kernel}`."
        )

    @property
    def fix(self) -> str:
        padded = math.ceil(self.size / 64) * 64
        return (
            f"# Pad {self.size} to {padded}, a multiple of 64, and leave the extra outputs unused.\n"
            f"weight = F.pad(weight, (0, 0, 0, {padded - self.size}))  # Once, outside the step.\n"
            f"out = F.linear(x, weight)[..., :{self.size}]"
        )


def _odd_size(op: Op) -> int:
    """The distance between rows that is misaligned, or 0."""
    multiple = ELEMENTS_IN_16_BYTES.get(op.dtype)
    if not multiple or not op.matmul_flops or len(op.shapes) < 2:
        return 0
    if op.plain_name in ("mm", "addmm", "bmm", "baddbmm", "_addmm_activation"):
        sizes = [max(strides[-2:]) for strides in op.strides if len(strides) > 1] + [op.out_shape[-1]]
    elif op.plain_name in ("convolution", "convolution_backward"):
        sizes = list(op.shapes[1 if op.plain_name == "convolution" else 2][:2])  # The weight's channels.
    else:
        return 0
    return next((size for size in sizes if size % multiple and size > SMALLEST), 0)
