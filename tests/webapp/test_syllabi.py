"""The ready-made syllabi, the guide's pages on them, and setting one in a class."""

import re
from datetime import UTC, date, datetime, time, timedelta
from itertools import groupby, pairwise
from pathlib import Path

import pytest
from django.utils import timezone

from labs.format import folders
from labs.format.parsing import loader
from tests.webapp.classes import assign, decide, make_course, publish, score, words
from webapp.audit.models import Entry
from webapp.courses.models import Assignment, Mark
from webapp.lessons import progress
from webapp.library import registry
from webapp.teaching import assigning, marks, ordering
from webapp.teaching.syllabi import SYLLABI

DOCS = Path(__file__).parents[2] / "docs"
BUILT_IN = set(folders.built_in())
FOLDERS = folders.built_in()
WORKSHOP = [slot.slug for slot in SYLLABI["workshop"].slots]
NEXT_YEAR = timezone.now().year + 1
START = date(NEXT_YEAR, 3, 15)
"""Berlin's clocks go forward between the 25th and the 31st."""


def header(slug):
    return registry.installed_labs()[slug].header


def sections(page, level):
    """The text under each heading of this level."""
    return dict(re.findall(rf"(?ms)^{'#' * level} ([^\n]*)\n(.*?)(?=^#|\Z)", (DOCS / page).read_text()))


def test_the_term_has_every_built_in_lab_once():
    assert sorted(slot.slug for slot in SYLLABI["term"].slots) == sorted(BUILT_IN)


@pytest.mark.parametrize("name", SYLLABI)
def test_each_lab_is_built_in_and_follows_those_that_it_builds_on(name):
    done = set()
    for slot in SYLLABI[name].slots:
        assert slot.slug in BUILT_IN - done
        assert set(header(slot.slug).builds_on) <= done, slot.slug
        done.add(slot.slug)
    for first, second in pairwise(SYLLABI[name].slots):
        assert first.opens_at(START, UTC) <= second.opens_at(START, UTC)
        assert first.due_at(START, UTC) <= second.due_at(START, UTC)


def test_the_workshop_leaves_each_lab_its_minutes_and_a_break():
    def end_of(slot):
        return slot.opens_at(START, UTC) + timedelta(minutes=header(slot.slug).minutes)

    slots = SYLLABI["workshop"].slots
    for slot, following in pairwise(slots):
        assert end_of(slot) + timedelta(minutes=10) <= following.opens_at(START, UTC), slot.slug
    assert end_of(slots[-1]).time() == time(17, 30)


@pytest.mark.parametrize("name", SYLLABI)
def test_the_guide_lists_the_syllabus_with_the_labs_own_minutes(name):
    def when(slot):
        return f"{slot.opens:%H:%M}" if name == "workshop" else slot.first_day // 7 + 1

    expected = []
    for label, slots in groupby(SYLLABI[name].slots, when):
        slugs = [slot.slug for slot in slots]
        minutes = sum(header(slug).minutes for slug in slugs)
        assert minutes <= 270, "more than four and a half hours in a week"
        expected.append(f"| {label} | {', '.join(f'`{slug}`' for slug in slugs)} | {minutes} |")
    assert re.findall(r"(?m)^\| \d.*", sections("teaching.md", 3)[SYLLABI[name].title]) == expected


@pytest.mark.parametrize("slug", FOLDERS)
def test_each_of_a_labs_mistakes_names_a_step_that_catches_mistakes(slug):
    lab = loader.load(FOLDERS[slug])
    catching = set()
    for step in lab.steps:
        has_wrong_solutions = any(FOLDERS[slug].glob(f"challenges/{step.id}/wrong/*"))
        if has_wrong_solutions or getattr(step, "mistakes", None) or getattr(step, "choices", None):
            catching.add(step.id)
    for line in sections("mistakes.md", 2)[f"`{slug}`"].strip().split("\n- "):
        named = set(re.findall(r"\(`([\w-]+)`\)", line))
        assert named and named <= catching, line


@pytest.fixture
def course(teacher, ada):
    return make_course(teacher, ada)


def preview(teacher, course, syllabus="workshop", start=START):
    return teacher.get(f"/classes/{course.pk}/syllabus/", {"syllabus": syllabus, "start": start})


def agree(teacher, course, shown):
    """Sends the form of a preview, as its button does."""
    fields = dict(re.findall(r'<input type="hidden"\s+name="(\w+)"\s+value="([^"]*)"', shown.text))
    return teacher.post(f"/classes/{course.pk}/syllabus/", fields)


def set_alone(course, slug, **fields):
    return assign(course, registry.version_of(registry.installed_labs()[slug]), [], **fields)


def slugs_of(course):
    return list(course.assignments.values_list("slug", flat=True))


def test_a_preview_shows_the_dates_and_makes_nothing(teacher, course):
    text = words(preview(teacher, course).text)
    day = f"{START:%a} 15 Mar {NEXT_YEAR}"
    assert f"{header('gpu').title} {header('gpu').minutes} {day}, 10:25 {day}, 23:59 New" in text
    assert "Set 6 labs" in text and "has passed" not in text and "builds on" not in text
    assert not Assignment.objects.exists() and not Entry.objects.exists()


@pytest.mark.parametrize("name", SYLLABI)
def test_a_syllabus_is_set_in_order_and_logged_once_however_often_it_is_sent(teacher, course, name):
    shown = preview(teacher, course, name)
    for _ in range(2):
        assert agree(teacher, course, shown).status_code == 302
    assert slugs_of(course) == [slot.slug for slot in SYLLABI[name].slots]
    entries = Entry.objects.filter(course=course, by=teacher.user).order_by("pk")
    assert [entry.kind for entry in entries] == ["syllabus.set"] + ["assignment.set"] * len(slugs_of(course))
    log = words(teacher.page(f"/classes/{course.pk}/log/"))
    assert f"Set the syllabus “{SYLLABI[name].title}”, from {START}" in log


def test_times_of_day_stay_the_same_when_the_clocks_change(teacher, course):
    agree(teacher, course, preview(teacher, course, "four-weeks"))
    times = {each.slug: (each.opens_at, each.due_at) for each in course.assignments.all()}

    def utc(*parts):
        return datetime(NEXT_YEAR, *parts, tzinfo=UTC)

    assert times["timing"] == (utc(3, 15, 8, 0), utc(3, 21, 22, 59))
    assert times["training"] == (utc(4, 5, 7, 0), utc(4, 11, 21, 59))


def test_an_assignment_that_is_there_keeps_its_rules_and_marks(teacher, ada, course):
    exam = set_alone(course, "memory", kind="exam", points=40)
    decide(teacher, exam, ada, override=31)
    before = list(Assignment.objects.values()), list(Mark.objects.values())
    shown = preview(teacher, course)
    text = words(shown.text)
    assert f"kept as it is It opens before “{header('timing').title}”, which it builds on." in text
    assert "Set 5 labs" in text
    agree(teacher, course, shown)
    assert sorted(slugs_of(course)) == sorted(WORKSHOP)
    assert (list(course.assignments.filter(slug="memory").values()), list(exam.marks.values())) == before


def test_another_date_moves_nothing(teacher, course):
    agree(teacher, course, preview(teacher, course))
    before = list(Assignment.objects.values())
    shown = preview(teacher, course, start=START + timedelta(days=7))
    assert "has all of these labs already" in words(shown.text)
    agree(teacher, course, shown)
    assert list(Assignment.objects.values()) == before


def test_self_study_counts_at_once(teacher, ada, course):
    ada.predict()
    agree(teacher, course, preview(teacher, course))
    assert score(ada, course.assignments.get(slug="intensity")) > 0


def test_every_step_counts_but_an_optional_challenge(teacher, course, monkeypatch):
    monkeypatch.setattr(progress, "ungradable", lambda *_: set())  # As on a site with a GPU.
    shown = preview(teacher, course, "term")
    assert "No worker" not in words(shown.text)
    agree(teacher, course, shown)
    every = [step.id for step in marks.markable(registry.installed_labs()["flash"])]
    every.remove("flash-backward")
    assert course.assignments.get(slug="flash").steps == every


def test_new_labs_go_last_in_a_class_with_an_order_of_its_own(teacher, course):
    first, second = set_alone(course, "fusion"), set_alone(course, "overhead")
    ordering.put_before(second, first)
    agree(teacher, course, preview(teacher, course))
    assert slugs_of(course) == ["overhead", "fusion", *WORKSHOP]


@pytest.mark.parametrize("change", ["removal", "time zone"])
def test_nothing_is_made_that_the_preview_did_not_show(teacher, course, change):
    kept = set_alone(course, "memory")
    shown = preview(teacher, course)
    if change == "removal":
        kept.delete()
    else:
        course.time_zone = "Asia/Tokyo"
        course.save()
    again = agree(teacher, course, shown)
    assert "nothing was set" in words(again.text) and "timing" not in slugs_of(course)
    agree(teacher, course, again)
    assert sorted(slugs_of(course)) == sorted(WORKSHOP)


def test_a_fault_part_of_the_way_leaves_nothing_behind(teacher, course, monkeypatch):
    save_new = assigning.save_new

    def fail_at_the_last(assignment, by):
        if assignment.slug == WORKSHOP[-1]:
            raise OSError("The disk is full.")
        save_new(assignment, by)

    monkeypatch.setattr(assigning, "save_new", fail_at_the_last)
    with pytest.raises(OSError, match="disk"):
        agree(teacher, course, preview(teacher, course))
    assert not Assignment.objects.exists() and not Entry.objects.exists()


def test_the_preview_points_out_past_dates_copies_and_challenges_that_will_not_count(teacher, course):
    assign(course, publish(teacher), copied_from="gpu")
    text = words(preview(teacher, course, start=timezone.localdate() - timedelta(days=3)).text)
    assert text.count("Its due time has passed") == len(WORKSHOP)
    assert text.count("also has “Lab 1”, which was copied from it") == 1
    assert "No worker here can grade 1 of its steps" in text  # The challenge in `memory`.


@pytest.mark.parametrize(
    ("syllabus", "start", "error"),
    [
        ("year", START, "year is not one of the available choices"),
        ("term", "", "This field is required"),
        ("term", "2030-02-30", "as year, month and day"),
        ("term", "03/04/2030", "as year, month and day"),
        ("term", "9999-12-31", "Check the year"),
        ("term", "0030-09-23", "Check the year"),
    ],
)
def test_bad_input_is_named(teacher, course, syllabus, start, error):
    response = teacher.post(f"/classes/{course.pk}/syllabus/", {"syllabus": syllabus, "start": start})
    assert error in words(response.text) and not Assignment.objects.exists()
