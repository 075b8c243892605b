"""Attention writes out its whole matrix of scores, where a fused kernel never would.

It is known by its shape, whoever wrote it: a matmul, then steps on the scores that include a softmax or an
exponential, then a second matmul.
"""

import math
import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, seconds, times
from brrrlab.measurement.ledger import Entry, Ledger, calls_in

PRODUCTS = ("bmm", "baddbmm", "mm")
MATH_BACK_END = "aten::_scaled_dot_product_attention_math"
FLEX = "flex_attention"
FAST_PATHS = {"aten::_native_multi_head_attention", "aten::_transformer_encoder_layer_fwd"}
SOFTMAX = re.compile(r"(?<!log)_softmax|^aten::exp_?$")
MOST_STEPS = 16  # Scaling, masking, casts, softmax and dropout, written out.
SMALLEST_SCORES_BYTES = 2**18  # Storing fewer costs next to nothing.
FEWER_KEYS = "The queries and keys differ in batch or heads, which few fused kernels take."


class Attention(Finding):
    kind: Literal["attention"] = "attention"
    route: Literal["by_hand", "math", "compiled", "weights", "flex"]
    why: str
    """What kept scaled_dot_product_attention from its fused kernels, as far as its arguments show."""
    scores: str
    layers: Tally
    spent_s: Amount
    idle_s: Amount = 0
    """For flex_attention: how long the device waited for the Python that stands in for its kernel."""

    order: ClassVar[int] = 150
    lab: ClassVar[str] = "attention"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        blocks = []
        for entry in ledger.where(lambda entry: entry.op.plain_name in PRODUCTS and not entry.op.backward):
            if block := _block_from(entry):
                blocks.append(block)
        if not blocks:
            return
        members = {entry for block in blocks for entry in block}
        members.update(ledger.where(lambda entry: MATH_BACK_END in entry.within))
        sites = {(entry.line, entry.site.module, entry.site.library_line) for entry in members}
        for entry in ledger.where(lambda entry: entry.op.backward):
            if (entry.line, entry.site.module, entry.site.library_line) in sites and _has_scores(
                entry, blocks
            ):
                members.add(entry)

        ordered = [entry for entry in ledger.entries if entry in members]
        stake = {entry: entry.busy_s - _when_fused_s(entry, ledger) for entry in ordered}
        spent_s = sum(entry.calls * entry.busy_s for entry in ordered)
        first = blocks[0][0]
        route = _route(first, ledger)
        in_flex = ledger.where(lambda entry: entry.site.called == FLEX) if route == "flex" else []
        idle_s = sum(entry.calls * entry.idle_s for entry in in_flex)
        for entry in in_flex:
            stake[entry] = stake.get(entry, entry.busy_s) + entry.idle_s
        place = ledger.claim(stake, idle=route == "flex")
        if not place:
            return
        if first.site.compiled == "graph":  # The compiler interleaves it with its neighbours' work.
            place["module"] = ""
        scores = f"{first.op.dtypes[0] if first.op.dtypes else first.op.dtype}{list(first.op.out_shape)}"
        fields = {"route": route, "why": _why_math(first), "scores": scores, "idle_s": idle_s}
        yield cls.model_validate(
            {**place, **fields, "layers": calls_in(block[0] for block in blocks), "spent_s": spent_s}
        )

    @property
    def title(self) -> str:
        return {
            "by_hand": "Attention is written by hand, and stores its whole matrix of scores",
            "math": "scaled_dot_product_attention fell back to its math back end",
            "compiled": "The compiled attention is separate matmuls and a softmax, not a fused kernel",
            "weights": "nn.MultiheadAttention stores its whole matrix of scores, to return the weights",
            "flex": "flex_attention is not compiled, so it stores its whole matrix of scores",
        }[self.route]

    @property
    def evidence(self) -> str:
        text = (
            f"A matmul wrote scores of {self.scores} to memory, a softmax went over them, and a second "
            f"matmul read them back ({times(self.layers)}), in {seconds(self.spent_s)}. "
            "No fused attention kernel ran for it."
        )
        if self.idle_s > self.time_s / 10:
            text += f" The device also idled for {seconds(self.idle_s)}, while Python took these steps."
        return f"{text} {self.why}".strip()

    @property
    def fix(self) -> str:
        if self.route == "flex":
            return (
                "# Only the compiled form is one kernel, and skips the masked blocks. Compile it once.\n"
                "flex_attention = torch.compile(flex_attention)"
            )
        if self.route == "weights":
            return (
                "# The default, need_weights=True, rules out the fused kernels.\n"
                "out, _ = attention(q, k, v, need_weights=False)"
            )
        if self.route == "by_hand":
            return (
                "# q, k, v: [batch, heads, length, width], best in 16 bits.\n"
                "out = F.scaled_dot_product_attention(q, k, v, is_causal=causal)"
            )
        if self.why == FEWER_KEYS:
            return (
                "# The fused kernels take enable_gqa=True only in 16 bits. Use those, or give the keys and\n"
                "# values the batch and the heads of the queries.\n"
                "k, v = k.repeat_interleave(groups, 1), v.repeat_interleave(groups, 1)\n"
                "out = F.scaled_dot_product_attention(q, k, v)"
            )
        return (
            "# Fused kernels want [batch, heads, length, width]: add a missing dimension with q[None].\n"
            "# Ruling out the math back end makes PyTorch say what else stands in their way.\n"
            "from torch.nn.attention import SDPBackend, sdpa_kernel\n"
            "with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]):\n"
            "    out = F.scaled_dot_product_attention(q, k, v)"
        )


def _block_from(first: Entry) -> list[Entry]:
    """The first matmul, the steps on its scores and the second matmul. Empty if it is not attention."""
    if len(first.op.out_shape) < 2 or not first.op.shapes:
        return []
    if first.op.write_bytes < SMALLEST_SCORES_BYTES:
        return []
    # Scores are [queries, keys], summed over a narrower width. A linear layer's output need not be.
    if first.op.out_shape[-1] < first.op.shapes[-1][-2] or first.op.takes_parameter:
        return []
    steps = [first]
    second_products = []
    for step in steps:  # The list grows as readers are found.
        for reader in step.readers:
            if reader.op.backward or reader in steps or reader in second_products:
                continue
            if reader.op.matmul_flops:
                second_products.append(reader)
            elif reader.op.read_bytes >= first.op.write_bytes / 4 and len(steps) < MOST_STEPS:
                steps.append(reader)
    scores = math.prod(first.op.out_shape)
    second_products = [entry for entry in second_products if scores in map(math.prod, entry.op.shapes)]
    if second_products and any(SOFTMAX.search(step.op.name) for step in steps):
        return [*steps, second_products[0]]
    return []


def _has_scores(entry: Entry, blocks: list[list[Entry]]) -> bool:
    sizes = set(map(math.prod, (*entry.op.shapes, entry.op.out_shape)))
    return any(math.prod(block[0].op.out_shape) in sizes for block in blocks)


def _when_fused_s(entry: Entry, ledger: Ledger) -> float:
    """Only the matmuls' arithmetic remains, and a fused kernel gets about half of the best ceiling."""
    names = ("bf16", "fp16", "matmul_fp32") if ledger.on_gpu else ("matmul_fp32",)
    best_rate = max(ledger.ceilings.get(name, 0) for name in names)
    return min(entry.busy_s, entry.op.matmul_flops / (0.5 * best_rate))


def _route(first: Entry, ledger: Ledger) -> str:
    if MATH_BACK_END in first.within:
        return "math"
    if first.site.called == FLEX:
        return "flex"
    if first.site.compiled == "graph":
        return "compiled"
    # Without the weights to return, that module calls scaled_dot_product_attention. Only its fast path for
    # inference has matmuls of its own either way. A class of the user's may have the same name.
    module = ledger.program.modules.get(first.site.module)
    is_built_in = module and module.kind == "MultiheadAttention" and first.site.called.startswith("Module.")
    return "weights" if is_built_in and FAST_PATHS.isdisjoint(first.within) else "by_hand"


def _why_math(first: Entry) -> str:
    if MATH_BACK_END not in first.within or len(first.outer_shapes) < 3:
        return ""
    query, key, *_ = first.outer_shapes
    if len(query) != 4:
        return f"The inputs have {len(query)} dimensions, and the fused kernels need 4."
    if "double" in first.outer_types:
        return "The inputs are float64, which the fused kernels on a GPU do not take."
    if query[:2] != key[:2]:
        return FEWER_KEYS
    if query[-1] % 8:
        return f"The heads are {query[-1]} wide, which is not a multiple of 8."
    return ""
