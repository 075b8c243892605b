"""A run with another sweep may lack the points that a lab's findings are about, and an old one their code."""

import pytest

from labs import protocol
from labs.format.parsing import loader
from tests.webapp.classes import words
from webapp.library import registry
from webapp.runs.models import Execution

pytestmark = pytest.mark.slow


def test_a_finding_falls_back_to_a_run_that_has_its_points_and_says_so(
    ada, worker, heartbeat, finish, recorded
):
    finish(ada.predict().run())
    assert "Your latest run lacks" not in ada.page()
    heartbeat()  # The worker is free again.
    few = [point for point in recorded.result.points if point.params["repeats"] in (2, 4)]
    result = recorded.result.model_copy(update={"points": few, "reports": {}})
    finish(ada.run(repeats="2, 4"), protocol.replay(result))
    page = words(ada.page())
    assert "Your latest run lacks the points that this needs. Live on" in page
    assert "could not be checked" not in page and "chain.fused" not in page


@pytest.mark.parametrize("changes", [{}, {"n": "2^12"}])
def test_a_finding_that_fails_says_whether_the_settings_were_changed(changes, ada, worker, finish, recorded):
    # Time that grows with the work from the first repeat on, where the lab expects a flat line.
    points = [
        point.model_copy(update={"device_s": point.params["repeats"]}) for point in recorded.result.points
    ]
    result = recorded.result.model_copy(update={"points": points, "reports": {}})
    finish(ada.predict().run(**changes), protocol.replay(result))
    page = words(ada.page())
    assert "does not bear out" in page and ("you have changed them" in page) == bool(changes)


@pytest.mark.parametrize(
    ("file", "old", "new", "outdated"),
    [("experiments.py", "1.001", "1.002", True), ("lab.md", "Here is a function", "Take a function", False)],
)
def test_findings_pass_over_a_run_of_code_that_has_since_changed(
    file, old, new, outdated, ada, worker, finish
):
    run = finish(ada.predict().run())
    files = registry.installed_labs()["intensity"].files
    earlier = loader.parse("intensity", files | {file: files[file].replace(old, new)})
    Execution.objects.update(lab_version=registry.version_of(earlier))
    page = words(ada.page())
    assert ("The experiment has changed since your run. Recorded on" in page) == outdated
    assert ("Figures: Live on" in page) != outdated
    assert ada.get(f"/runs/{run.pk}/").status_code == 200
