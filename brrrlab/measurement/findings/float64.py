"""Work is done in float64, which is rarely meant: NumPy's default type spreads to all that it touches."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Amount, Tally
from brrrlab.measurement.findings.base import Finding, counted, operands, seconds
from brrrlab.measurement.ledger import Entry, Ledger, calls_in, heaviest
from brrrlab.measurement.operators import Op


class Float64(Finding):
    kind: Literal["float64"] = "float64"
    operators: Tally
    operator: str
    operands: str
    spent_s: Amount

    order: ClassVar[int] = 160
    lab: ClassVar[str] = "tensor-cores"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = ledger.where(lambda entry: entry.op.dtype == "float64" and entry.busy_s)
        stake = {entry: _saved_share(entry, ledger) * entry.busy_s for entry in entries}
        spent_s = sum(entry.calls * entry.busy_s for entry in entries)
        place = ledger.claim(stake, idle=False)
        if not place:
            return
        # Where float64 meets a narrower float, the result is float64. That is where it gets in.
        promoting = [entry for entry in entries if _promotes(entry.op) and entry.site.line]
        main = promoting[0] if promoting else heaviest(stake, place)
        if main.line != (place["file"], place["line"]):
            other_lines = [line for line in [place["line"], *place["other_lines"]] if line != main.site.line]
            place.update({"file": main.site.file, "line": main.site.line, "other_lines": other_lines})
        yield cls(
            **place,
            operators=calls_in(entries),
            operator=main.called_as,
            operands=operands(main.op),
            spent_s=spent_s,
        )

    @property
    def title(self) -> str:
        return "The work is done in float64"

    @property
    def evidence(self) -> str:
        return (
            f"{counted(self.operators, 'operator')} ran in float64, for {seconds(self.spent_s)}, such as "
            f"`{self.operator}` on {self.operands or 'a new tensor'} here. It takes twice the bytes of "
            "float32, and has a far lower ceiling than the types that a GPU's tensor cores are fastest in."
        )

    @property
    def fix(self) -> str:
        return (
            "# NumPy makes float64 by default. Convert once, where the data comes in.\n"
            "table = torch.from_numpy(array).to(device, torch.float32)"
        )


def _saved_share(entry: Entry, ledger: Ledger) -> float:
    if entry.regime == "compute" and "matmul_fp64" in ledger.ceilings:
        float32_rate = max(ledger.ceilings["matmul_fp32"], ledger.ceilings.get("tf32", 0))
        return 1 - ledger.ceilings["matmul_fp64"] / float32_rate
    return 0.5 if entry.regime == "bandwidth" else 0


def _promotes(op: Op) -> bool:
    narrower = any(dtype in ("float32", "float16", "bfloat16") for dtype in op.dtypes)
    return narrower and not op.backward
