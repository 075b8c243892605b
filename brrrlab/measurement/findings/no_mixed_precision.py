"""A convolutional network is left in float32.

cuDNN uses TF32 without being asked. A matmul in TF32 is somebody's choice, so that is not a finding.
"""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in

LEAST_OF_ITS_ROOF = 0.05


class NoMixedPrecision(Finding):
    kind: Literal["no_mixed_precision"] = "no_mixed_precision"
    convolutions: Tally
    spent_s: Amount

    order: ClassVar[int] = 210
    lab: ClassVar[str] = "tensor-cores"
    needs = ("shapes", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        if "bf16" not in ledger.ceilings or "tf32" not in ledger.ceilings:
            return
        entries = ledger.where(_is_a_tf32_convolution)
        saved_share = min(0.5, 1 - ledger.ceilings["tf32"] / ledger.ceilings["bf16"])
        spent_s = sum(entry.calls * entry.busy_s for entry in entries)
        if place := ledger.claim({entry: saved_share * entry.busy_s for entry in entries}, idle=False):
            yield cls(**place, convolutions=calls_in(entries), spent_s=spent_s)

    @property
    def title(self) -> str:
        return "The convolutions run on float32 tensors, without mixed precision"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.convolutions, 'convolution')} ran in TF32 on float32 tensors, for "
            f"{seconds(self.spent_s)}. In 16 bits they move half the bytes, under a ceiling about twice "
            "as high."
        )

    @property
    def fix(self) -> str:
        return 'with torch.autocast("cuda", torch.bfloat16):\n    out = model(images)'

    @property
    def attempt(self) -> str | None:
        return "autocast"


def _is_a_tf32_convolution(entry: Entry) -> bool:
    is_large = entry.regime in ("compute", "bandwidth")
    # PyTorch's own depthwise kernels use no tensor cores. One far from its roof has another trouble first.
    is_near_its_roof = entry.floor_s > LEAST_OF_ITS_ROOF * entry.busy_s
    is_depthwise = any("depthwise" in launch.name for launch in entry.launches)
    is_tf32 = "convolution" in entry.op.name and entry.op.dtype == "tf32" and not is_depthwise
    return is_tf32 and is_large and is_near_its_roof
