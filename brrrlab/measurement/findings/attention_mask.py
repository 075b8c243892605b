"""A fused attention kernel is given its mask as a full matrix, which it must read and cannot skip."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, percent
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, heaviest

FUSED = re.compile(r"_scaled_dot_product_(efficient|cudnn)_attention")
# Without a mask, a fused kernel gets about this share of its roof.
UNMASKED_SHARE = 0.5
LEAST = 2 * NEGLIGIBLE


class AttentionMask(Finding):
    kind: Literal["attention_mask"] = "attention_mask"
    queries: Tally
    keys: Tally
    roof_share: Amount

    order: ClassVar[int] = 155
    lab: ClassVar[str] = "attention"
    needs = ("shapes", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        fused = ledger.where(lambda entry: FUSED.search(entry.op.name) and entry.regime == "compute")
        masked = {(entry.line, entry.site.module): entry for entry in fused if _has_a_full_mask(entry)}
        # The backward kernel has the site of its forward one.
        entries = [entry for entry in fused if (entry.line, entry.site.module) in masked]
        stake = {entry: entry.busy_s - entry.floor_s / UNMASKED_SHARE for entry in entries}
        spent_s = sum(entry.calls * entry.busy_s for entry in entries)
        if place := ledger.claim(stake, idle=False, least=LEAST):
            main = heaviest(stake, place)
            queries, keys = masked[main.line, main.site.module].op.shapes[3][-2:]
            roof_share = sum(entry.calls * entry.floor_s for entry in entries) / spent_s
            yield cls(**place, queries=queries, keys=keys, roof_share=roof_share)

    @property
    def title(self) -> str:
        return "An explicit attention mask rules out the fastest fused kernel"

    @property
    def evidence(self) -> str:
        return (
            f"scaled_dot_product_attention was given a mask of {self.queries:,}×{self.keys:,}, and reached "
            f"{percent(self.roof_share)} of its roof. Its kernel reads the mask from memory, and works out "
            "the masked scores too."
        )

    @property
    def fix(self) -> str:
        return (
            "# If the mask is the causal one, say so instead. The kernel then skips half of the scores.\n"
            "out = F.scaled_dot_product_attention(q, k, v, is_causal=True)\n"
            "# For another pattern, torch.nn.attention.flex_attention skips the blocks that are all masked."
        )


def _has_a_full_mask(entry: Entry) -> bool:
    """The forward operator takes the queries, keys and values, and then the mask."""
    if entry.op.backward or len(entry.op.shapes) < 4:
        return False
    queries, keys, _, mask = entry.op.shapes[:4]
    # A mask of padding is one row, expanded, and costs little.
    is_one_row = entry.op.strides[3][-2:-1] == (0,)
    return mask[-2:] == (queries[-2], keys[-2]) and queries[-2] > 1 and not is_one_row
