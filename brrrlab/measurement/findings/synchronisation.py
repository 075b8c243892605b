"""A call makes Python wait for the GPU, which then has nothing queued and waits for Python.

The wait itself costs nothing, since the GPU works through it. The cost is the idle time that follows: Python
could have used the wait to queue what comes next. So a wait at the very end of a call is never to blame.
"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, seconds, times
from brrrlab.measurement.ledger import Entry, Ledger, Stake, heaviest
from brrrlab.measurement.operators import PRINTING, Op

Cause = Literal[
    "value",
    "branch",
    "mask",
    "size",
    "constant",
    "upload",
    "download",
    "explicit",
    "check",
    "printing",
    "list",
]
WHY: dict[Cause, str] = {
    "value": "Python needs the value itself, so all the work before it must finish.",
    "branch": "Python needs the value to choose a branch, so all the work before it must finish.",
    "mask": "A mask is turned into indices by `nonzero`, and the host must learn how many there are.",
    "size": "The size of the result depends on the data, and the host must learn it.",
    "constant": "Making a GPU tensor from Python values is a blocking upload.",
    "list": "The list is first made into a tensor on the GPU, which is a blocking upload.",
    "upload": "A copy to the GPU blocks unless it is given non_blocking=True.",
    "download": "A copy to the host blocks until all the work before it has finished.",
    "explicit": "The code asks for the wait.",
    "check": "The operator reads a value back, to check its arguments or its result.",
    "printing": "To write a tensor out, Python must read its values, even if a logger then drops the text.",
}
FIXES: dict[Cause, str] = {
    "value": "# Keep it a tensor, and read it once at the end.\ntotal += loss.detach()  # not loss.item()",
    "branch": "# Choose on the GPU.\ny = torch.where(condition, a, b)  # not: if condition: ...",
    "mask": "# Keep the shape: choose or clamp.\ny = torch.where(mask, a * b, 0)  # not y[mask] = ...",
    "size": (
        "# Use a form whose size is known beforehand.\n"
        "y = torch.where(mask, x, 0)\n"
        "z = x.repeat_interleave(repeats, output_size=total)"
    ),
    "constant": (
        "# Make it once, outside the step.\n"
        'self.register_buffer("scales", torch.tensor(SCALES))\n'
        "# A single number needs no tensor at all: x * 0.5"
    ),
    "list": (
        "# Make the indices a tensor once, outside the step. A slice needs none.\n"
        "columns = torch.tensor([0, 3, 6], device=device)\n"
        "y = x[:, columns]  # not x[:, [0, 3, 6]]"
    ),
    "upload": "# Keep it on the GPU, indices too, or do not block.\nx = x.to(device, non_blocking=True)",
    "download": "# Collect on the GPU, and copy once at the end.\nresults = torch.stack(results).cpu()",
    "explicit": "# Delete it. Kernels on a stream already run in order.\n# torch.cuda.synchronize()",
    "check": (
        "# Use the form that does not check, or call it once on a whole batch.\n"
        "factor, info = torch.linalg.cholesky_ex(a)\n"
        "dist = torch.distributions.Normal(mean, std, validate_args=False)"
    ),
    "printing": (
        "# Print now and then. A logger formats its arguments only if the message is wanted.\n"
        'log.debug("loss: %s", loss)  # not log.debug(f"loss: {loss}")'
    ),
}
ONE_BY_ONE_FIX = (
    "# Python goes through one tensor's elements. Download it once, or keep it on the host all along.\n"
    "values = tensor.tolist()  # Then use values[i], not tensor[i]."
)
FEWEST_ELEMENTS = 8
INDEXING = ("index", "index_put", "_index_put_impl")
MAKES_A_TENSOR = re.compile(r"tensor\(", re.I)
SIZED_BY_DATA = re.compile(r"nonzero|where|masked_select|unique|repeat_interleave|bincount|one_hot")


class Synchronisation(Finding):
    kind: Literal["synchronisation"] = "synchronisation"
    cause: Cause
    call: str
    waits: Tally
    one_by_one: bool = False
    """Whether most of the waits are for elements of a tensor that does not change meanwhile."""

    order: ClassVar[int] = 110
    lab: ClassVar[str] = "timing"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        stake: Stake = {}
        hidden: Stake = {}  # Later idle time, which would have been hidden inside a wait.
        waiting, spare_s = None, 0.0
        for entry in ledger.entries:
            if entry.waits and entry.time_s:
                waiting, spare_s = entry, entry.wait_s
                stake[entry] = entry.idle_s + (entry.busy_s if entry.regime == "overhead" else 0)
            elif waiting and spare_s > 0:
                hidden[entry] = min(entry.idle_s, spare_s)
                stake[waiting] += hidden[entry]
                spare_s -= hidden[entry]
        # A lone wait with nothing after it only delivers the result.
        if sum(entry.calls * entry.waits for entry in stake) == 1 and not any(
            entry.launches for entry in hidden
        ):
            return
        place = ledger.claim(stake, busy=False)
        if not place:
            return
        for entry, time_s in hidden.items():
            entry.idle_s -= time_s
        main = heaviest(stake, place)
        cause, call = _name(main)
        if cause == "constant" and ledger.from_a_file:  # Without shapes, any upload looks like one.
            cause, call = "upload", ".to(device)"
        if cause == "constant" and _is_a_list_of_indices(main, ledger):
            cause, call = "list", "indexing with a Python list"
        one_by_one = cause in ("value", "branch") and _reads_one_by_one(list(stake))
        waits = sum(entry.calls * entry.waits for entry in stake)
        yield cls(**place, cause=cause, call=call, waits=waits, one_by_one=one_by_one)

    @property
    def title(self) -> str:
        return f"A hidden synchronisation: {self.call} waits for the GPU"

    @property
    def evidence(self) -> str:
        return (
            f"The host waited for the GPU {times(self.waits)}. {WHY[self.cause]} Each wait empties the GPU's "
            f"queue, and it idled for {seconds(self.time_s)} as a result."
        )

    @property
    def fix(self) -> str:
        return ONE_BY_ONE_FIX if self.one_by_one else FIXES[self.cause]


def _reads_one_by_one(waiting: list[Entry]) -> bool:
    tensors: Counter[tuple[int, Entry | None]] = Counter()
    for entry in waiting:
        # In `if x[i] != 0`, a comparison comes between the element and the wait.
        for step in (entry, *entry.sources[:1]):
            if step and step.sources and not step.op.shapes:
                access = step.op.reads[0]
                if access.bytes < access.storage_bytes:
                    tensors[access.storage, step.sources[0]] += 1
                    break
    return sum(count for count in tensors.values() if count >= FEWEST_ELEMENTS) > len(waiting) / 2


def _is_a_list_of_indices(upload: Entry, ledger: Ledger) -> bool:
    """PyTorch runs the same operators for `x[[0, 3]]` as for `x[torch.tensor([0, 3], device=...)]`."""
    if not upload.readers or MAKES_A_TENSOR.search(ledger.program.code_at(*upload.line)):
        return False
    return all(reader.line == upload.line and reader.op.plain_name in INDEXING for reader in upload.readers)


def _name(entry: Entry) -> tuple[Cause, str]:
    """The kind of wait, and the call that the user wrote."""
    op, asked_for = entry.op, entry.called_as
    if op.name == PRINTING or entry.site.called.endswith("__format__"):
        return "printing", "printing or formatting a tensor"
    if entry.activity == "call":
        return "explicit", op.name
    cause, call = _name_of_operator(op, asked_for, uploads=any("HtoD" in k.name for k in entry.launches))
    if entry.site.called and not entry.site.called.startswith(("Tensor.", "Module.")):
        return ("check" if cause in ("value", "branch") else cause), f"{call}, inside {entry.site.called},"
    return cause, call


def _name_of_operator(op: Op, asked_for: str, uploads: bool) -> tuple[Cause, str]:
    if asked_for == "is_nonzero":
        return "branch", "using a tensor as a condition"
    if asked_for in ("item", "_local_scalar_dense"):
        return "value", ".item(), or using a tensor as a number,"
    if op.plain_name in INDEXING:
        if "bool" in op.dtypes[1:]:
            return "mask", "indexing with a boolean mask"
        return "upload", "indexing with indices or values from the host"
    if op.family == "transfer":
        if not uploads:
            return "download", ".cpu() or .tolist()"
        if not op.reads:
            return "constant", "torch.tensor(..., device=...)"
        return "upload", ".to(device)"
    return ("size" if SIZED_BY_DATA.search(asked_for) else "check"), f"torch.{asked_for.lstrip('_')}"
