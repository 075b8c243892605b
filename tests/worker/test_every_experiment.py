"""Every built-in experiment that a CPU can run, at its small size.

Those that have a run step are left to tests/browser/test_course.py, which asks the same of them.
"""

import pytest

from labs.format.faults import Fault
from labs.format.parsing import loader
from labs.format.steps.run import Run
from labs.protocol import Kept
from worker.handlers.checks import Checker

pytestmark = pytest.mark.slow
ON_A_CPU = [
    pytest.param(lab, name, id=f"{lab.slug}.{name}")
    for lab in loader.installed()
    for name, experiment in lab.experiments.items()
    if "cpu" in experiment.devices and not lab.all(Run, of=name)
]


@pytest.mark.parametrize(("lab", "name"), ON_A_CPU)
def test_every_point_is_measured_and_diagnosed(lab, name, supervisor):
    findings = list(Checker(supervisor, lab).experiments(small=True, skip=set(lab.experiments) - {name}))
    assert [finding for finding in findings if isinstance(finding, Fault)] == []
    [result] = [finding.result for finding in findings if isinstance(finding, Kept)]
    assert result.points and all(point.verdict or point.pipeline for point in result.points)
    left_out = {gap.variant for gap in result.gaps}
    assert {point.variant for point in result.points} | left_out == set(lab.experiments[name].variants)
