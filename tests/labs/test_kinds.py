"""What each kind of experiment offers to charts, tables and mysteries."""

import pytest

from labs.format.faults import LabError
from labs.format.parsing import loader

CODE = """
from labs.authoring import Experiment
work = Experiment()
@work.inputs
def nothing(): return ()
@work.variant
def slow(): return list
@work.variant
def quick(): return list
"""


def lab_with(option, step):
    variants = "variants: {slow: {label: Slow}, quick: {label: Quick}}"
    experiment = f":::{{experiment}} work\ntitle: Work\n{variants}\n{option}\n:::"
    text = f"---\nformat: 1\ntitle: Kinds\n---\n{experiment}\n\n{step}\n:::\n"
    return loader.parse("kinds", {"lab.md": text, "experiments.py": CODE})


@pytest.mark.parametrize(
    ("option", "first_chart"),
    [("", "time"), ("pipeline: requests", "throughput"), ("ranks: 2", "sent_bytes")],
)
def test_a_kind_shows_only_figures_that_its_points_have(option, first_chart):
    lab = lab_with(option, ":::{run} work")
    experiment, [run] = lab.experiments["work"], lab.steps
    assert run.chart_parts_for(experiment)[0] == [first_chart]
    assert {*experiment.kind.columns, *experiment.kind.in_formulas} <= set(experiment.captions)
    assert experiment.kind.is_diagnosed == (not option)


@pytest.mark.parametrize(
    ("option", "said"), [("pipeline: requests", "is a pipeline"), ("ranks: 2", "on ranks")]
)
def test_a_kind_with_no_verdict_cannot_be_a_mystery(option, said):
    case = "{experiment: work, waits_for: overhead, cure: quick, then: compute, story: It is slow.}"
    with pytest.raises(LabError, match=f"{said}, which .* no verdict, so it cannot be a mystery"):
        lab_with(option, f":::{{mystery}} case\npool: [{case}]")
