"""Findings: each names a place, a cause, the evidence for it and a fix.

A kind of finding is one module here, with one subclass of `Finding`. A report stores the kind and its
parameters, and the words are made when it is shown.
"""

from typing import TYPE_CHECKING

from brrrlab.core import discovery
from brrrlab.core.data import any_of
from brrrlab.measurement.findings.base import Finding
from brrrlab.measurement.ledger import NEGLIGIBLE, Ledger

MAX_FINDINGS = 8


def _find_kinds() -> list[type[Finding]]:
    subclasses = discovery.subclasses_in(__name__, Finding)  # type: ignore[type-abstract]
    kinds = [kind for kind in subclasses if kind is not Finding]
    return sorted(kinds, key=lambda kind: kind.order)


KINDS = _find_kinds()

if TYPE_CHECKING:
    AnyFinding = Finding
else:
    AnyFinding = any_of(KINDS)


def find_all(ledger: Ledger) -> list[Finding]:
    """The findings, with most at stake first. This uses up the ledger's times."""
    findings: list[Finding] = []
    idle_s = _unclaimed_idle_s(ledger)
    for kind in KINDS:
        if ledger.lacks.isdisjoint(kind.needs):
            for finding in kind.find(ledger):
                idle_before_s, idle_s = idle_s, _unclaimed_idle_s(ledger)
                is_gpus_time = idle_s == idle_before_s
                findings.append(_with_the_hosts_limit(finding, ledger) if is_gpus_time else finding)
    findings.sort(key=lambda finding: -finding.time_s)
    return findings[:MAX_FINDINGS]


def _unclaimed_idle_s(ledger: Ledger) -> float:
    return sum(entry.idle_s for entry in ledger.entries)


def _with_the_hosts_limit(finding: Finding, ledger: Ledger) -> Finding:
    """However short its kernels become, a call lasts until the host has launched the last of them."""
    if ledger.launching_s is None:
        return finding
    spare_s = max(0, ledger.wall_s - ledger.launching_s)
    if finding.time_s - spare_s < NEGLIGIBLE * ledger.wall_s:
        return finding
    return finding.model_copy(update={"launching_s": ledger.launching_s, "spare_s": spare_s})
