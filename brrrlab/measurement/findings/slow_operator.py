"""The general finding, for what no other kind explains: this line takes this share, far from its roof."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, operands, percent, times
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Launch, Ledger, calls_in, grouped, heaviest

SLOW = 0.4  # Of its roof.
SLOW_ON_A_CPU = 0.2  # There, a new tensor's pages cost time that no roof allows for.
LEAST = 2 * NEGLIGIBLE
# Operators that are slow by nature, and what is usually quicker.
KNOWN_FIXES = {
    r"^_?index_put|indexing_backward": (
        "# Adding into repeated indices is done one by one. These have quicker kernels, backward too.\n"
        "rows = F.embedding(indices, table)  # or table.index_select(0, indices), not table[indices]\n"
        "totals.index_add_(0, indices, values)"
    ),
    r"^sort": "# If only the largest few are needed, do not sort all.\nvalues, indices = x.topk(k)",
    r"gatherKthValue|gatherMedian": (
        "# One block of threads searches each row. For a few long rows, a sort uses the whole GPU.\n"
        "value = x.sort().values[..., k - 1]  # not x.kthvalue(k).values"
    ),
    r"conv_depthwise": (
        "# In 16 bits and channels-last, cuDNN's kernels take over from PyTorch's plain one.\n"
        "x = x.to(torch.float16, memory_format=torch.channels_last)\n"
        "# A large window that is an outer product, as a Gaussian is, can be done as a row and a column.\n"
        "y = F.conv2d(F.conv2d(x, row, groups=channels), column, groups=channels)"
    ),
    r"bluestein": (
        "# A length with a large prime factor takes a slow algorithm. Pad it, where the result allows.\n"
        "spectrum = torch.fft.rfft(x, n=2 ** math.ceil(math.log2(length)))"
    ),
    r"SpatialSoftMax": (
        "# A softmax is quick only along the last dimension, so keep the classes there.\n"
        "loss = F.cross_entropy(logits.flatten(0, 1), labels.flatten())  # not logits.transpose(1, 2)"
    ),
    r"^(adaptive_)?(max|avg)_pool": (
        "# One thread walks each window. Over a whole image, use a reduction, which shares the work.\n"
        "peak, mean = x.amax((2, 3)), x.mean((2, 3))"
    ),
    r"^_int_mm .*_nn_": (
        "# The quick int8 kernels want the second factor's columns to be contiguous. Store it so, once.\n"
        "weight = weight.T.contiguous().T"
    ),
    r"implicit_convolveNd": (
        "# cuDNN fell back to its plain kernel. If the stride equals the window, it is only a linear layer.\n"
        "tokens = F.linear(patches.flatten(1), conv.weight.flatten(1), conv.bias)\n"
        "# Otherwise try channels-last, with a multiple of 8 channels.\n"
        "conv = conv.to(memory_format=torch.channels_last_3d)"
    ),
    r"^unique_dim": (
        "# Comparing whole rows is slow. Make one integer of each row first.\n"
        "keys, inverse = torch.unique(rows[:, 0] * width + rows[:, 1], return_inverse=True)"
    ),
    r"^linalg_inv": "# Solve, rather than invert and multiply.\nx = torch.linalg.solve(a, b)",
    r"^_linalg_(svd|eig)": "# For the first few components:\nu, s, v = torch.svd_lowrank(a, q=k)",
    r"^_cdist_forward": "# The default for Euclidean distances is a matmul.\nd = torch.cdist(a, b)",
}


class SlowOperator(Finding):
    kind: Literal["slow_operator"] = "slow_operator"
    operator: str
    backward: bool
    operands: str
    kernel: str
    calls: Tally
    share: Amount
    roof_share: Amount | None
    """None if the operator's work is unknown."""
    blocks: Tally | None
    processors: Tally
    """`blocks` is set if there were too few for this many multiprocessors."""

    order: ClassVar[int] = 1000
    lab: ClassVar[str] = "roofline"
    needs = ("shapes", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        slow = SLOW if ledger.on_gpu else SLOW_ON_A_CPU
        candidates = ledger.where(
            lambda e: e.regime not in ("communication", "overhead") and e.floor_s < slow * e.busy_s
        )
        # In a trace, or among kernels that were compiled and counted only once, being uncounted is ordinary.
        candidates = [
            e for e in candidates if not (e.op.uncounted and (ledger.from_a_file or e.op.family == "fused"))
        ]
        for entries in grouped(candidates, lambda e: (e.line, e.op.name, e.op.backward)).values():
            spent_s = sum(entry.calls * entry.busy_s for entry in entries)
            floor_s = sum(entry.calls * entry.floor_s for entry in entries)
            stake = {entry: entry.busy_s - entry.floor_s / WELL_TUNED for entry in entries}
            place = ledger.claim(stake, idle=False, least=LEAST)
            if not place:
                continue
            main = heaviest(stake, place)
            kernel = max(main.launches, key=lambda launch: launch.time_s, default=None)
            blocks = None
            # Among the many kernels of a graph, say, the longest one may not be what takes the time.
            if kernel and main.regime == "underfilled" and _share_of(kernel, main) > 0.5:
                blocks = kernel.blocks
            yield cls(
                **place,
                operator=_name_of(main, kernel),
                backward=main.op.backward,
                operands=operands(main.op),
                kernel=kernel.name if kernel else "",
                calls=calls_in(entries),
                share=spent_s / ledger.wall_s,
                roof_share=None if main.op.uncounted else floor_s / spent_s,
                blocks=blocks,
                processors=ledger.processors,
            )

    @property
    def title(self) -> str:
        name = f"`{self.operator}`{' in the backward pass' if self.backward else ''}"
        if self._has_few_blocks:
            return f"{name} has too few blocks to fill the GPU"
        if self.roof_share is None:
            return f"{name} takes {percent(self.share)} of the time"
        return f"{name} runs far below its roof"

    @property
    def evidence(self) -> str:
        text = f"It ran {times(self.calls)}" + (f" on {self.operands}" if self.operands else "")
        text += f", and took {percent(self.share)} of the call."
        if self.kernel:
            text += f" Its longest kernel was `{self.kernel}`."
        if self.roof_share is None:
            text += " Its FLOPs are unknown, so we cannot tell how near its roof it is."
        else:
            text += f" It reached {percent(self.roof_share)} of its roof."
        if self._has_few_blocks:
            text += f" It started {counted(self.blocks or 0, 'block')} on {self.processors} multiprocessors."
        return text

    @property
    def fix(self) -> str:
        for pattern, fix in KNOWN_FIXES.items():
            if re.search(pattern, f"{self.operator} {self.kernel}"):
                return fix
        if self._has_few_blocks:
            return (
                "# Give it more independent rows: a larger batch, or a long dimension cut into chunks.\n"
                "total = x.view(1024, -1).sum(1).sum()"
            )
        return (
            "# Try another operator or layout for the same result, or have a kernel made for these shapes.\n"
            'step = torch.compile(step, mode="max-autotune-no-cudagraphs")'
        )

    @property
    def _has_few_blocks(self) -> bool:
        return self.blocks is not None and self.blocks < self.processors


def _share_of(kernel: Launch, entry: Entry) -> float:
    """Of the time of all the entry's kernels."""
    alike_s = sum(launch.time_s for launch in entry.launches if launch.name == kernel.name)
    return alike_s / (sum(launch.time_s for launch in entry.launches) or 1)


def _name_of(entry: Entry, kernel: Launch | None) -> str:
    """A kernel with no operator around it stands for one, under the whole of its C++ signature."""
    if kernel and "(" in entry.op.name:
        return re.split(r"[<(]", kernel.name)[0]
    return entry.op.plain_name
