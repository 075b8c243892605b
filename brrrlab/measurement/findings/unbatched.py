"""Independent matmuls each read the same large matrix, where one batched matmul would read it once."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.core.quantities import show
from brrrlab.measurement import dataflow
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, operands
from brrrlab.measurement.ledger import NEGLIGIBLE, Entry, Ledger, Stake, calls_in, grouped, heaviest

FEWEST_MATMULS = 4
MOSTLY_THE_MATRIX = 0.75  # Of a matmul's bytes.
LEAST = 2 * NEGLIGIBLE


class Unbatched(Finding):
    kind: Literal["unbatched"] = "unbatched"
    matmuls: Tally
    operands: str
    matrix_bytes: Amount

    order: ClassVar[int] = 218
    lab: ClassVar[str] = "inference"
    needs = ("dataflow", "every_link", "ceilings")

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        if not ledger.could_matter(ledger.where(lambda entry: entry.op.matmul_flops), LEAST):
            return
        reuses = dataflow.reuses(ledger.entries, FEWEST_MATMULS)
        if not reuses:
            return
        depths = dataflow.matmul_depths(ledger.entries)
        reads_before = _host_reads_before(ledger.entries)
        stake: Stake = {}
        batches: list[dataflow.Reuse] = []
        for matmuls, matrix_bytes in reuses:
            waiting = [entry for entry in matmuls if _waits_for_the_matrix(entry, matrix_bytes)]
            for batch in grouped(waiting, lambda entry: (depths[entry], reads_before[entry])).values():
                if len(batch) >= FEWEST_MATMULS:
                    batches.append(dataflow.Reuse(batch, matrix_bytes))
                    stake |= {entry: entry.busy_s - _in_a_batch_s(entry, ledger) for entry in batch[1:]}
        if place := ledger.claim(stake, idle=False, least=LEAST):
            main = heaviest(stake, place)
            batch, matrix_bytes = next(reuse for reuse in batches if main in reuse.matmuls)
            yield cls(**place, matmuls=calls_in(batch), operands=operands(main.op), matrix_bytes=matrix_bytes)

    @property
    def title(self) -> str:
        return "A loop reads the same weights again for each sample, instead of batching them"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.matmuls, 'matmul')}, as of {self.operands}, each waited for the same "
            f"{show(self.matrix_bytes, 'B')} to come from memory. None of them needs another's result."
        )

    @property
    def fix(self) -> str:
        return (
            "# One call on a whole batch reads the weights once.\n"
            "out = model(torch.stack(samples))  # not [model(sample) for sample in samples]"
        )


def _waits_for_the_matrix(entry: Entry, matrix_bytes: int) -> bool:
    return entry.regime == "bandwidth" and matrix_bytes > MOSTLY_THE_MATRIX * entry.op.bytes


def _host_reads_before(entries: list[Entry]) -> dict[Entry, int]:
    """A value that Python has read may decide the next input, by a path that no tensor shows."""
    counts = {}
    reads = 0
    for entry in entries:
        reads += entry.waits or entry.op.plain_name == "_local_scalar_dense"
        counts[entry] = reads
    return counts


def _in_a_batch_s(entry: Entry, ledger: Ledger) -> float:
    """Its arithmetic would remain."""
    is_16_bits = entry.op.dtype in ("bfloat16", "float16")
    flop_rate = ledger.ceilings.get("fp16" if is_16_bits else "matmul_fp32", ledger.ceilings["matmul_fp32"])
    return entry.op.matmul_flops / flop_rate / WELL_TUNED
