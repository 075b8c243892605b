"""The folder in which a new lab waits for its recording, and the labs that have left it."""

from pathlib import Path

import pytest

from labs.format import folders
from labs.format.parsing import loader
from worker.sandbox import landlock, paths


@pytest.mark.parametrize("slug", ["profiling", "data", "parallel", "serving", "project"])
def test_every_experiment_of_a_systems_lab_runs_live_with_no_gpu(slug):
    lab = loader.load(folders.built_in()[slug])
    assert all("cpu" in experiment.devices for experiment in lab.experiments.values())


def test_a_site_offers_them_only_when_asked(monkeypatch):
    monkeypatch.delenv("BRRRLAB_LAB_FOLDERS", raising=False)
    assert folders.installed() == folders.built_in()
    monkeypatch.setenv("BRRRLAB_LAB_FOLDERS", str(folders.UNRECORDED))
    assert folders.installed() == folders.built_in() | folders.unrecorded()


def test_their_solutions_are_hidden_from_submitted_code_even_where_they_are_not_offered():
    rules = paths.rules(Path("/nowhere/scratch"), Path("/nowhere/seed"), hidden=[])
    readable = [path for path, rights in rules if rights & landlock.READ_FILE]
    assert folders.UNRECORDED.parent / "authoring.py" in readable
    assert [path for path in readable if folders.UNRECORDED.is_relative_to(path)] == []
