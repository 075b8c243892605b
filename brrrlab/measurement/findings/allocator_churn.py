"""Memory goes back to the driver and is asked for again, in every call."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, counted, seconds
from brrrlab.measurement.ledger import Ledger, ranked
from brrrlab.measurement.operators import EMPTY_CACHE


class AllocatorChurn(Finding):
    kind: Literal["allocator_churn"] = "allocator_churn"
    requests: Tally
    empties_cache: bool
    may_be_warm_up: bool = False

    order: ClassVar[int] = 60
    lab: ClassVar[str] = "recompute"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        emptying = ledger.where(lambda entry: entry.op.name == EMPTY_CACHE)
        stake = {
            entry: min(entry.idle_s, entry.allocating_s) for entry in ledger.where(lambda e: e.allocations)
        }
        stake |= {entry: entry.idle_s for entry in emptying}
        requests = sum(entry.calls * entry.allocations for entry in stake)
        lines = ranked((entry.line, entry.calls * entry.idle_s) for entry in emptying)
        place = ledger.claim(stake, busy=False)
        if not place:
            return
        if lines:  # The allocations that follow are its doing too.
            (file, line), _ = lines[0]
            place.update({"file": file, "line": line, "module": "", "other_lines": []})
        yield cls(
            **place, requests=requests, empties_cache=bool(emptying), may_be_warm_up="steps" in ledger.lacks
        )

    @property
    def title(self) -> str:
        if self.empties_cache:
            return "torch.cuda.empty_cache() makes the allocator start afresh"
        if self.may_be_warm_up:
            return "The allocator goes to the driver for memory, which may be only warm-up"
        return "The allocator goes to the driver for memory in every call"

    @property
    def evidence(self) -> str:
        return (
            f"The call made {counted(self.requests, 'request')} to the driver to allocate or free memory "
            f"(cudaMalloc, cudaFree and their kin), and the GPU idled for {seconds(self.time_s)} meanwhile. "
            "Once it is warm, PyTorch's caching allocator should need none."
        )

    @property
    def fix(self) -> str:
        if self.empties_cache:
            return "# Delete this. PyTorch reuses the memory that it has cached.\n# torch.cuda.empty_cache()"
        return (
            "# Allocate once and reuse, and keep no tensors from one call to the next.\n"
            "buffer = torch.empty(largest_size, device=device)\n"
            "torch.add(a, b, out=buffer[: len(a)])"
        )
