"""The step waits for its DataLoader."""

from collections.abc import Iterator
from typing import ClassVar, Literal, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import Finding, seconds
from brrrlab.measurement.ledger import Ledger, calls_in, ranked
from brrrlab.measurement.operators import SAMPLED_PYTHON, STARTING_WORKERS

SMALL_BYTES = 2**20  # An operator on less than this takes its time in being called.
LONG_S = 500e-6


class DataLoader(Finding):
    kind: Literal["data_loader"] = "data_loader"
    operators: Tally
    """Those that the loader ran in this process. With workers, there are none."""
    on_device: bool
    tiny: bool
    slowest_line: Tally
    starts_workers: bool = False
    """Whether most of the wait is for workers to start and to stop."""

    order: ClassVar[int] = 50
    lab: ClassVar[str] = "training"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        entries = ledger.where(lambda entry: entry.site.phase == "data")
        stake = {entry: entry.time_s for entry in entries}
        asked_at = ranked(((e.site.loader_file, e.site.loader_line), e.calls * e.time_s) for e in entries)
        operators = [entry for entry in entries if entry.activity == "operator"]
        # A long stretch of Python is decoding or augmenting, which slicing whole batches would not cure.
        small = [
            e
            for e in entries
            if e.op.bytes < SMALL_BYTES and (e.op.name != SAMPLED_PYTHON or e.time_s < LONG_S)
        ]
        small_s = sum(entry.calls * entry.time_s for entry in small)
        on_device = ledger.on_gpu and any(entry.op.on_gpu for entry in operators)
        starting_s = sum(e.calls * e.time_s for e in entries if e.site.called == STARTING_WORKERS)
        place = ledger.claim(stake)
        if not place:
            return
        slowest_line = place["line"]
        (file, line), _ = asked_at[0]
        if line:
            slowest_line = slowest_line if (file, line) != (place["file"], place["line"]) else 0
            place.update({"file": file, "line": line, "other_lines": [slowest_line] if slowest_line else []})
        tiny = small_s > 0.5 * place["time_s"] and not slowest_line and bool(operators)
        yield cls(
            **place,
            operators=calls_in(operators),
            on_device=on_device,
            tiny=tiny,
            slowest_line=slowest_line,
            starts_workers=starting_s > 0.5 * place["time_s"],
        )

    @property
    def title(self) -> str:
        if self.starts_workers:
            return "The DataLoader starts and stops its workers in every call"
        if self.on_device or self.tiny:
            return "The DataLoader indexes and collates one sample at a time"
        return "The step waits for its DataLoader"

    @property
    def evidence(self) -> str:
        text = f"{seconds(self.time_s)} of each call went to fetching batches, with the model not running."
        if self.starts_workers:
            text += " Most of that was for starting its worker processes, and for ending them."
        elif self.on_device:
            text += " The samples are already on the GPU, and are picked out one by one and stacked again."
        elif self.operators or self.slowest_line:
            text += " The loader makes them in this process, without workers."
        else:
            text += " No operator ran meanwhile: it was waiting for its workers, starting them, or in Python."
        if self.slowest_line:
            text += f" Most of that is in line {self.slowest_line}."
        return text

    @property
    def fix(self) -> str:
        if self.starts_workers:
            return (
                "# Make the loader once, and keep its workers from one epoch to the next.\n"
                "loader = DataLoader(data, batch_size, num_workers=2, persistent_workers=True)"
            )
        if self.on_device or self.tiny:
            return (
                "# The data is already in tensors, so slice whole batches.\n"
                "for x, y in zip(features.split(batch_size), labels.split(batch_size)):\n"
                "    ..."
            )
        return (
            "# Prepare batches in other processes while the model runs. Add workers until the wait is gone.\n"
            "loader = DataLoader(data, batch_size, num_workers=8, pin_memory=True, persistent_workers=True)"
        )
