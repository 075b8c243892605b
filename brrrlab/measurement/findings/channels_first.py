"""Convolutions get their images channels-first (NCHW), and tensor cores want them channels-last (NHWC)."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import Ledger, Stake, total_of
from brrrlab.measurement.operators import Op

CONVERTS = re.compile(r"nchwToNhwc|nhwcToNchw|ncdhwToNdhwc|ndhwcToNcdhw", re.I)
# Batch norm reads its input twice when training, and its floor counts once. So it gets this share at best.
BATCH_NORM_SHARE = 0.55


class ChannelsFirst(Finding):
    kind: Literal["channels_first"] = "channels_first"
    conversions: Tally
    converting_s: Amount
    batch_norm_s: Amount

    order: ClassVar[int] = 190
    lab: ClassVar[str] = "tensor-cores"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        stake: Stake = {}
        conversions = 0
        for entry in ledger.where(lambda entry: "convolution" in entry.op.name):
            converting = [launch.time_s for launch in entry.launches if CONVERTS.search(launch.name)]
            if converting and _is_channels_first(entry.op):
                stake[entry] = min(entry.busy_s, sum(converting))
                conversions += entry.calls * len(converting)
        if not stake:
            return
        converting_s = total_of(stake)
        # Batch norm gives each channel one block in this layout, which leaves much of a large GPU idle.
        norms = ledger.where(lambda entry: "batch_norm" in entry.op.name and _is_channels_first(entry.op))
        stake |= {entry: entry.busy_s - entry.floor_s / BATCH_NORM_SHARE for entry in norms}
        batch_norm_s = sum(entry.calls * entry.busy_s for entry in norms)
        if place := ledger.claim(stake, idle=False):
            yield cls(**place, conversions=conversions, converting_s=converting_s, batch_norm_s=batch_norm_s)

    @property
    def title(self) -> str:
        return "The convolutions run in channels-first (NCHW) memory layout"

    @property
    def evidence(self) -> str:
        text = (
            f"cuDNN launched {counted(self.conversions, 'kernel')} only to convert tensors to channels-last "
            f"and back, for {seconds(self.converting_s)}."
        )
        if self.batch_norm_s:
            text += f" Batch norm, which also ran channels-first, took {seconds(self.batch_norm_s)}."
        return text

    @property
    def fix(self) -> str:
        return (
            "model = model.to(memory_format=torch.channels_last)\n"
            "images = images.to(memory_format=torch.channels_last)  # channels_last_3d for volumes"
        )

    @property
    def attempt(self) -> str | None:
        return "channels_last"


def _is_channels_first(op: Op) -> bool:
    """Only images and volumes have a channels-last form."""
    if not op.strides or len(op.shapes[0]) not in (4, 5):
        return False
    # An older trace has no strides. There, it is enough that cuDNN converts.
    return not op.strides[0] or op.strides[0][1] != 1
