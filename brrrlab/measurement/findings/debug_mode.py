"""A mode that is meant for debugging has been left on."""

import re
from collections.abc import Iterator
from typing import ClassVar, Literal, NamedTuple, Self

from brrrlab.core.data import Tally
from brrrlab.measurement.findings.base import WELL_TUNED, Finding, counted, seconds
from brrrlab.measurement.ledger import Entry, Ledger, Stake, calls_in


class Mode(NamedTuple):
    label: str
    pattern: str  # Finds the line that switches it on.
    cost: str
    fix: str


MODES = {
    "anomaly_detection": Mode(
        "anomaly detection",
        r"detect_anomaly\((?!False)",
        "It saves a stack trace for every forward operator, and waits to check every gradient for NaN.",
        "torch.autograd.set_detect_anomaly(False)",
    ),
    "launch_blocking": Mode(
        "CUDA_LAUNCH_BLOCKING",
        r"CUDA_LAUNCH_BLOCKING.*1",
        "It makes Python wait for each kernel, so the GPU idles while the next is prepared.",
        '# Before the first use of CUDA:\nos.environ.pop("CUDA_LAUNCH_BLOCKING", None)',
    ),
    "deterministic": Mode(
        "deterministic algorithms",
        r"use_deterministic_algorithms\((?!False)|deterministic *= *True",
        "It replaces kernels that add with atomics by slower ones that sort first, and fills new tensors.",
        "torch.use_deterministic_algorithms(False)\ntorch.backends.cudnn.deterministic = False",
    ),
    "cudnn_off": Mode(
        "cuDNN is switched off",
        r"cudnn\.enabled *= *False|cudnn\.flags\(",
        "Convolutions and recurrent layers fall back on slower kernels.",
        "torch.backends.cudnn.enabled = True",
    ),
}
# The operators that have another kernel in each mode.
SLOWER_WHEN_DETERMINISTIC = re.compile(r"index_(put|add|copy)|scatter|convolution_backward|upsample|cumsum")
NEED_CUDNN = re.compile(r"convolution|_thnn_fused|batch_norm")


class DebugMode(Finding):
    kind: Literal["debug_mode"] = "debug_mode"
    mode: Literal["anomaly_detection", "launch_blocking", "deterministic", "cudnn_off"]
    operators: Tally

    order: ClassVar[int] = 40
    lab: ClassVar[str] = "timing"

    @classmethod
    def find(cls, ledger: Ledger) -> Iterator[Self]:
        for name in ledger.switches:
            stake = _stake(name, ledger)
            place = ledger.claim(stake, busy=name in ("deterministic", "cudnn_off"))
            if not place:
                continue
            if name == "anomaly_detection":
                ledger.claim({entry: 0 for entry in stake if _checks_for_nan(entry)}, least=0)
            if switched_on_at := ledger.program.find(MODES[name].pattern):
                file, line = switched_on_at
                place.update({"file": file, "line": line, "module": "", "other_lines": []})
            operators = calls_in(entry for entry in stake if entry.activity == "operator")
            yield cls.model_validate({**place, "mode": name, "operators": operators})

    @property
    def title(self) -> str:
        return f"A debugging mode is on: {MODES[self.mode].label}"

    @property
    def evidence(self) -> str:
        return (
            f"It was on while the call ran. {MODES[self.mode].cost} That affects "
            f"{counted(self.operators, 'operator')} here, and up to {seconds(self.time_s)}."
        )

    @property
    def fix(self) -> str:
        return MODES[self.mode].fix


def _stake(mode: str, ledger: Ledger) -> Stake:
    if mode == "anomaly_detection":
        entries = ledger.where(lambda entry: entry.site.phase in ("forward", "backward"))
        if not any(entry.op.backward for entry in entries):
            return {}
        return {entry: entry.time_s if _checks_for_nan(entry) else entry.idle_s for entry in entries}
    if not ledger.on_gpu:
        return {}
    if mode == "launch_blocking":
        return {entry: entry.idle_s for entry in ledger.where(lambda entry: entry.launches)}
    affected = SLOWER_WHEN_DETERMINISTIC if mode == "deterministic" else NEED_CUDNN
    entries = ledger.where(lambda entry: affected.search(entry.op.name))
    return {entry: entry.time_s - entry.floor_s / WELL_TUNED for entry in entries}


def _checks_for_nan(entry: Entry) -> bool:
    return entry.op.backward and entry.op.plain_name in ("isnan", "ne", "_is_any_true", "any")
