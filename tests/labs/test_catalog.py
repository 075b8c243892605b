"""The built-in labs, and the recordings that ship with them."""

import re
from pathlib import Path

import pytest

from brrrlab.measurement import advice, physics
from brrrlab.measurement.ceilings import datasheet
from labs.format import check, fit, folders, glossary, recordings
from labs.format.faults import LabError
from labs.format.parsing import loader, python_source
from labs.format.steps import mystery
from labs.format.steps.explain import Explain
from labs.format.steps.predict import Predict
from labs.format.steps.question import Question
from labs.protocol import Judged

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


def test_a_verdict_that_contradicts_the_lab_is_a_fault():
    faults = faults_after("lab.md", "eager: bandwidth}", "eager: [compute, overhead]}")
    cards = [card for card in recordings.load(INTENSITY).values() if "chain" in card.experiments]
    assert len(faults) == 10 * len(cards) > 0
    assert (
        "eager has the verdict bandwidth at repeats = 1, and the lab teaches compute or overhead" in faults[0]
    )
    with pytest.raises(LabError, match="chain has no variant eagr"):
        faults_after("lab.md", "eager: bandwidth}", "eagr: bandwidth}")


def test_a_recording_that_contradicts_a_claim_is_a_fault():
    assert "the claim flat does not hold" in faults_after("lab.md", "16) < 1.1 *", "16) > 9 *")[0]


def test_only_the_very_card_gets_its_datasheet():
    card = next(iter(recordings.load(INTENSITY).values())).experiments["chain"].device
    assert datasheet(card)["fp32"] == pytest.approx(66.9e12)
    for change in ({"name": "NVIDIA H200 NVL"}, {"name": "NVIDIA GH200"}, {"processors": 16}):
        assert datasheet(card.model_copy(update=change)) == {}


@pytest.mark.parametrize("slug", LABS)
def test_every_lab_has_its_rounds_and_questions(slug):
    lab = loader.load(LABS[slug])
    rounds = [name for name in lab.experiments if lab.all(Predict, name) and lab.all(Explain, name)]
    assert len(rounds) >= 2 and lab.header.objectives and lab.header.minutes >= 20
    # Nobody works for more than two hours at a stretch, so a longer lab must say where to break off.
    assert lab.header.minutes <= (240 if "second sitting" in lab.files["lab.md"] else 120)
    assert sum(len(step.draws()) > 1 for step in lab.all(Question)) >= 3
    assert any(step.kind == "written" for step in lab.steps)
    assert "## Takeaways" in lab.files["lab.md"] and "## Further reading" in lab.files["lab.md"]


@pytest.mark.parametrize("slug", LABS)
def test_every_experiment_fits_an_8_gb_card(slug):
    lab = loader.load(LABS[slug])
    for recording in recordings.load(LABS[slug]).values():
        for name, result in recording.experiments.items():
            small_card = result.device.model_copy(update={"memory_bytes": int(7.7 * 2**30)})
            fit.require(lab.experiments[name], result.params, small_card)
            experiment = lab.experiments[name]
            if not (experiment.pipeline or experiment.ranks):  # These are not traced, so have no peak.
                assert max(report.peak_bytes for report in result.reports.values()) < 5e9


def test_an_experiment_needs_one_cards_recording():
    lab, cards = loader.load(LABS["gpu"]), recordings.load(LABS["gpu"])
    faults = []
    for recording in cards.values():
        del recording.experiments["warps"]
        faults.append([fault.message for fault in check.recording_faults(lab, cards)])
    assert faults == [[], ["warps is not recorded: run `brrrlab lab record`"]]


def test_the_recordings_are_small():
    assert sum(path.stat().st_size for path in folders.CATALOG.glob("*/recorded/*")) < 5e6


@pytest.mark.parametrize("page", ["glossary", "guide"])
def test_the_reference_pages_link_to_terms_that_exist(page):
    assert not list(glossary.unknown_terms((glossary.REFERENCE / f"{page}.md").read_text()))


@pytest.mark.parametrize("slug", LABS)
def test_every_recorded_report_is_possible(slug):
    for card, recording in recordings.load(LABS[slug]).items():
        for name, recorded in recording.experiments.items():
            for report in recorded.reports.values():
                # Only the cache may beat the model, and the page then says that it cannot tell.
                allowed = {"floor_s", "bandwidth_share"}
                # Nor can it tell the gain of a graph that hides its FLOPs, or of work on the host alone.
                if (report.uncounted and not report.flops) or not report.launches:
                    allowed.add("most_gain")
                assert set(physics.doubts(report)) <= allowed, (card, name)
                assert report.compute_share * report.wall_s <= 1.1 * report.busy_s + 1e-6, (card, name)
                assert sum(report.split_s.values()) == pytest.approx(report.wall_s, rel=1e-3)
                if report.launches and not report.uncounted:  # No bytes are counted for what ran no kernel.
                    ran_bytes = sum(row.bytes for row in report.operators)
                    assert ran_bytes == pytest.approx(report.bytes, rel=0.01), (card, name)


@pytest.mark.parametrize("slug", ["mysteries", "profiling", "data", "serving"])
def test_a_mystery_that_waits_for_a_ceiling_is_near_it(slug):
    """Otherwise the method that the lab teaches would not lead to the answer that it marks right."""
    lab, shares = loader.load(LABS[slug]), {}
    cases = [case for step in lab.all(mystery.Mystery) for case in step.pool]
    for card, recording in recordings.load(LABS[slug]).items():
        for case in cases:
            if result := recording.experiments.get(case.experiment):
                for variant in (mystery.patient(lab, case), case.cure):
                    shares[card, case.experiment, variant] = advice.roof_share(
                        mystery.report_of(result, variant)
                    )
    assert len(shares) >= 2 * len(cases)
    assert {where: share for where, share in shares.items() if share is not None and share < 0.5} == {}


def test_a_mysterys_listing_holds_no_other_case():
    lab = loader.load(LABS["mysteries"])
    for name in lab.experiments:
        assert python_source.top_level_names(python_source.excerpt(lab, name)) & set(lab.experiments) == {
            name
        }


def test_a_recorded_upload_counts_its_bytes_once():
    for recording in recordings.load(LABS["communication"]).values():
        uploads = recording.experiments["uploads"]
        assert [report.bytes for report in uploads.reports.values()] == [p.bytes for p in uploads.points]


@pytest.mark.parametrize(
    ("slug", "name", "poor", "good"),
    [
        ("gpu", "tiles", "naive", "library"),
        ("tensor-cores", "sizes", "odd", "aligned"),
        ("roofline", "roofs", "small_tiles", "library"),
        ("fusion", "spill", "one_block", "library"),
    ],
)
def test_a_kernel_that_a_lab_calls_poor_is_labelled_inefficient(slug, name, poor, good):
    result = recordings.load(LABS[slug])["h200"].experiments[name]
    at_the_last_point = {}
    for index, report in result.reports.items():
        at_the_last_point[result.points[index].variant] = Judged.of(index, report).inefficient
    assert at_the_last_point[poor] and not at_the_last_point[good]


def recorded(slug, name):
    found = [
        card.experiments[name] for card in recordings.load(LABS[slug]).values() if name in card.experiments
    ]
    assert found
    return found


def test_the_recorded_ladder_reaches_a_respectable_mfu():
    for ladder in recorded("training", "ladder"):
        top = len(ladder.points) - 1
        assert 0.35 <= ladder.points[top].figures["model_use"].value <= 0.45
        # Its report must not take the replay's hidden FLOPs for none, and promise a large gain.
        assert physics.possible_figures(ladder.reports[top])["most_gain"] is None


def test_the_recorded_ring_copies_nothing_to_or_from_the_gpu():
    for ring in recorded("communication", "ring"):
        assert {report.launches for report in ring.reports.values()} == {0}


def test_the_nsight_reports_on_the_page_are_lines_of_the_real_one_each_under_its_own_kernel():
    real = (Path(__file__).parents[1] / "samples/nsight/h200.txt").read_text()
    by_kernel = real.split("Context 1, Stream")[1:]
    shown = re.findall(r"(?s)```text\n(Section: .*?)```", (LABS["profiling"] / "lab.md").read_text())
    assert len(shown) == 3
    for excerpt, report in zip(shown, by_kernel, strict=True):
        assert set(excerpt.splitlines()) <= {line.strip() for line in report.splitlines()}
