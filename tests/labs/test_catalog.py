"""The built-in labs, and the recordings that ship with them."""

import pytest

from labs import check, folders, loader, recordings
from labs.ceilings import datasheet

LABS = folders.built_in()
INTENSITY = LABS["intensity"]


def faults_after(file, old, new):
    files = folders.read(INTENSITY)
    assert old in files[file]
    lab = loader.parse("intensity", files | {file: files[file].replace(old, new)})
    return [fault.message for fault in check.recording_faults(lab, recordings.load(INTENSITY))]


@pytest.mark.parametrize("slug", LABS)
def test_every_claim_holds_in_every_recording(slug):
    lab = loader.load(LABS[slug])
    assert [*check.text_faults(lab), *check.recording_faults(lab, recordings.load(LABS[slug]))] == []


def test_a_recording_goes_stale_with_its_own_code_or_defaults_only():
    assert faults_after("lab.md", "Here is a function", "Take a function") == []
    assert faults_after("experiments.py", "# Doubling would", "# Twice would") == []
    for file, old, new in (
        ("experiments.py", "+ 0.001", "+ 0.002"),
        ("lab.md", "[16, 64, 128,", "[8, 64, 128,"),
    ):
        assert set(faults_after(file, old, new)) == {
            "stale: the code or parameters of pairs changed since it was recorded"
        }


def test_a_recording_that_contradicts_a_claim_is_a_fault():
    assert "the claim flat does not hold" in faults_after("lab.md", "16) < 1.3 *", "16) > 9 *")[0]


def test_only_the_very_card_gets_its_datasheet():
    card = next(iter(recordings.load(INTENSITY).values())).experiments["chain"].device
    assert datasheet(card)["fp32"] == pytest.approx(66.9e12)
    for change in ({"name": "NVIDIA H200 NVL"}, {"name": "NVIDIA GH200"}, {"processors": 16}):
        assert datasheet(card.model_copy(update=change)) == {}
