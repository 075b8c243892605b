"""An exam: its window, its fresh start, and every way in which feedback could get out before its release."""

import re
from datetime import timedelta

import pytest
from django.db.models import F
from django.test import Client
from django.utils import timezone

from labs import protocol
from labs.format.steps.mystery import Mystery
from labs.format.steps.question import Question
from tests.webapp.classes import (
    WITH_WRITTEN,
    answer,
    assign,
    decide,
    make_course,
    publish,
    review,
    score,
    url,
    words,
)
from webapp.common.http import RECEIVED_AT
from webapp.courses.models import Assignment, Mark
from webapp.lessons import access
from webapp.lessons.models import Answer
from webapp.library import registry
from webapp.runs.models import Run

pytestmark = pytest.mark.slow
LAB = "/labs/sums/"
STEPS = ["why", "which", "ratio", "traffic"]


@pytest.fixture
def course(teacher, ada, bob):
    return make_course(teacher, ada, bob)


@pytest.fixture
def exam(course, teacher):
    return assign(course, publish(teacher, *WITH_WRITTEN), STEPS, kind="exam", minutes=30, points=12)


def built_in_exam(course, slug, steps):
    return assign(course, registry.version_of(registry.installed_labs()[slug]), steps, kind="exam")


def start(person, lab=LAB):
    person.post(f"{lab}exam/start/")


def finish_exam(person, lab=LAB):
    person.post(f"{lab}exam/finish/", {"confirm": "on"})


def release(teacher, exam):
    teacher.post(url(exam, "exam/release/"), {"do": "release"})


def let_pass(minutes):
    Mark.objects.update(started_at=F("started_at") - timedelta(minutes=minutes))


def test_nothing_of_the_lab_is_reached_before_the_start_or_after_the_end(course, ada, recorded, worker):
    built_in_exam(course, "intensity", ["floor"])
    for prepare, said in [(lambda: None, "Start it"), (lambda: finish_exam(ada, "/labs/intensity/"), "over")]:
        prepare()
        assert "step-floor" not in ada.page()
        assert said in ada.answer("floor", "1")["error"] and said in ada.ask_to_run()["error"]
        assert ada.get(f"/labs/intensity/recorded/chain/{recorded.card}/result.json").status_code == 403
        start(ada, "/labs/intensity/")
        assert ("step-floor" in ada.page()) == (said == "Start it")


def test_each_student_has_their_own_window_and_extra_time(exam, teacher, ada, bob):
    decide(teacher, exam, bob, extra_minutes=15)
    assert "45 minutes from when you start" in words(bob.page(LAB))
    start(ada), start(bob), let_pass(31), start(ada)
    assert "over" in answer(ada, "traffic", "8000")["error"] and "error" not in answer(bob, "traffic", "8000")
    let_pass(15)
    assert "over" in answer(bob, "traffic", "1")["error"]
    assert (score(ada, exam), score(bob, exam)) == ("missing", 3)


def test_the_close_cuts_a_window_short_and_extra_time_moves_it(exam, teacher, ada, bob):
    decide(teacher, exam, bob, extra_minutes=15)
    start(ada)
    Assignment.objects.update(due_at=timezone.now())
    start(bob)
    assert "over" in answer(ada, "traffic", "8000")["error"] and "error" not in answer(bob, "traffic", "8000")
    assert score(bob, exam) == 3  # With no late penalty.


def test_a_closed_exam_cannot_be_started_without_an_extension(exam, teacher, ada):
    Assignment.objects.update(due_at=timezone.now())
    start(ada)
    assert "you did not start it" in words(ada.page(LAB))
    decide(teacher, exam, ada, due_at="2099-01-01T12:00"), start(ada)
    assert "step-traffic" in ada.page(LAB)


def test_an_answer_that_arrived_in_time_counts_however_long_it_waited(exam, ada):
    start(ada), let_pass(30.1)
    in_time = {RECEIVED_AT: timezone.now() - timedelta(seconds=20)}
    ada.post(f"{LAB}answer/traffic/", {"answer": "8000"}, **in_time)
    assert score(ada, exam) == 3


def test_it_starts_afresh_and_leaves_self_study_as_it_was(course, teacher, ada, worker, finish):
    lab = "/labs/intensity/"
    [floor] = [step for step in registry.installed_labs()["intensity"].all(Question) if step.id == "floor"]
    old_run = finish(ada.predict().run())
    for _ in range(3):
        ada.answer("floor", "1 day")
    ada.page()
    practised = access.state_in(ada.user, "intensity").drawn(floor)
    exam = built_in_exam(course, "intensity", ["gain", "floor"])
    Assignment.objects.update(attempts=1)
    start(ada, lab)
    state = access.state_in(ada.user, "intensity")
    assert state.drawn(floor) != practised and "Locked in" not in ada.page()
    key = state.scope(None, None, state.drawn(floor)).number(floor.answer)
    ada.predict().answer("floor", f"{key} s")
    assert score(ada, exam) == 10 and str(old_run.pk) not in ada.page()
    assert "no attempts left" in ada.answer("floor", "1")["error"]
    finish_exam(ada, lab), release(teacher, exam)
    assert "Attempt 3." in ada.page() and str(old_run.pk) in ada.page()


@pytest.mark.parametrize(("typed", "earned"), [(["0", "1"], 3), (["1", "0"], 0)])
def test_the_last_answer_counts(typed, earned, exam, ada):
    start(ada)
    assert [answer(ada, "which", each) for each in typed] == [{"correct": None}] * 2
    assert score(ada, exam) == earned


def everything_shown(person, exam, lab):
    """Without the times, tokens and ids that differ from one reading to the next."""
    paths = [lab, "/", "/runs/", "/account/data.json", f"/classes/{exam.course_id}/"]
    paths += [url(exam, "mark/"), url(exam, "paper/")]
    for run in Run.objects.filter(user=person.user):
        paths += [f"/runs/{run.pk}/", f"/runs/{run.pk}/result.json"]
    volatile = (
        r'(csrf-token"\s+content|csrfmiddlewaretoken" value|data-seconds-left)="[^"]*"|\d+.(hours?|minutes?)'
    )
    return {path: re.sub(volatile, "", person.page(path)) for path in paths}


@pytest.mark.parametrize("has_ended", [False, True])
def test_until_the_release_a_right_answer_looks_just_like_a_wrong_one(
    has_ended, course, teacher, ada, worker, finish
):
    lab = "/labs/fusion/"
    step = next(each for each in registry.installed_labs()["fusion"].all(Question) if not each.of)
    exam = built_in_exam(course, "fusion", [step.id, "gelu"])
    start(ada, lab)
    ada.post(f"{lab}answer/{step.id}/", {"answer": "1"})
    run = Run.objects.get(pk=ada.post(f"{lab}submit/gelu/", {"source": "x = 1"}).json()["id"])
    finish(run, [protocol.Printed(text="A secret"), protocol.Graded(status="wrong", message="A secret")])
    assert "no hints" in ada.post(f"{lab}hint/gelu/").json()["error"]
    if has_ended:
        finish_exam(ada, lab)
    Answer.objects.filter(kind="question").update(correct=False, feedback="A secret")
    when_wrong = everything_shown(ada, exam, lab)
    assert "A secret" not in str(when_wrong)

    Answer.objects.filter(kind="question").update(correct=True, feedback="")
    type(run.execution).objects.update(grade="passed")
    decide(teacher, exam, ada)
    assert score(ada, exam) == 10
    for path, page in everything_shown(ada, exam, lab).items():
        assert page == when_wrong[path], path
    assert "A secret" in teacher.page(url(exam, f"marks/{ada.member.pk}/lab/"))


def test_code_cannot_be_tried(course, ada, worker):
    built_in_exam(course, "fusion", ["gelu"])
    start(ada, "/labs/fusion/")
    assert "Try it on" not in ada.page("/labs/fusion/")
    reply = ada.post("/labs/fusion/submit/gelu/", {"source": "x = 1", "do": "try"})
    assert "no feedback" in reply.json()["error"] and not Run.objects.exists()


def test_what_the_lab_would_explain_is_left_out(course, ada, worker, finish):
    built_in_exam(course, "intensity", ["floor"])
    start(ada, "/labs/intensity/")
    finish(ada.predict().run())
    page = ada.page()
    assert "You predicted" in page and "measured-code" in page
    for given_away in ('class="claim', 'class="step explain', "A surprise", "Measured:", "The working"):
        assert given_away not in page


def test_a_mystery_is_no_part_of_an_exam(course, teacher, ada):
    case = registry.installed_labs()["mysteries"].all(Mystery)[0].id
    fields = {"title": "Final", "opens_at": "2020-01-01T12:00", "due_at": "2099-01-01T12:00", "kind": "exam"}
    fields |= {"points": 10, "late_percent": 0, "steps": [case]}
    assert (
        b"Untick them" in teacher.post(f"/classes/{course.pk}/assignments/new/?lab=mysteries", fields).content
    )
    built_in_exam(course, "mysteries", [])
    start(ada, "/labs/mysteries/")
    assert "not part of the exam" in ada.post(f"/labs/mysteries/mystery/{case}/run/").json()["error"]


def test_the_lab_that_it_was_copied_from_is_closed_meanwhile(exam, ada):
    Assignment.objects.update(copied_from="intensity")
    start(ada)
    assert ada.get("/labs/intensity/").status_code == 403 and "closed" in ada.answer("floor", "1")["error"]
    assert "The working" not in Client().get("/labs/intensity/").content.decode()
    finish_exam(ada)
    assert ada.get("/labs/intensity/").status_code == 200


@pytest.mark.parametrize(("exam_is_from", "homework_is_from"), [("", "sums"), ("intensity", "intensity")])
def test_homework_with_the_same_questions_is_closed_meanwhile(
    exam_is_from, homework_is_from, exam, teacher, ada
):
    Assignment.objects.update(copied_from=exam_is_from)
    assign(exam.course, publish(teacher, slug="twin"), copied_from=homework_is_from)
    assign(exam.course, publish(teacher, slug="other"), copied_from="fusion")
    start(ada)
    assert "closed" in ada.post("/labs/twin/answer/traffic/", {"answer": "8000"}).json()["error"]
    assert [ada.get(f"/labs/{slug}/").status_code for slug in ("sums", "twin", "other")] == [200, 403, 200]
    finish_exam(ada)
    assert ada.get("/labs/twin/").status_code == 200


def test_a_sitting_that_was_set_aside_is_not_graded_in_their_data(exam, teacher, ada):
    def exported():
        return [each["correct"] for each in ada.get("/account/data.json").json()["answers"]]

    start(ada), answer(ada, "which", "1")
    fields = {"do": "again", "sitting": Mark.objects.get(member=ada.member).sitting, "confirm": "on"}
    teacher.post(url(exam, f"exam/resit/{ada.member.pk}/"), fields)
    assert exported() == [None]
    start(ada), answer(ada, "which", "0")
    assert exported() == [None, None]
    finish_exam(ada), release(teacher, exam)
    assert exported() == [True, False]


@pytest.mark.parametrize(
    ("attempts", "said"),
    [
        (None, "You can change an answer"),
        (1, "Your first answer to each step is final"),
        (3, "up to 3 times"),
    ],
)
def test_a_student_is_told_the_exams_own_rules_and_length(attempts, said, exam, ada):
    Assignment.objects.update(attempts=attempts, minutes=7)
    assert said in words(ada.page(LAB))
    start(ada)
    assert re.findall(r"(\d+) minutes Sums", words(ada.page(LAB))) == ["7"]


def test_staff_are_warned_of_an_exam_that_can_be_read_signed_out(exam, course, teacher, settings):
    copy = assign(course, publish(teacher, slug="copy"), kind="exam", copied_from="fusion")
    exams = [exam, copy, built_in_exam(course, "intensity", ["floor"])]

    def warned():
        return ["without signing in" in words(teacher.page(url(each, "exam/"))) for each in exams]

    assert warned() == [False, True, True]
    settings.REQUIRE_SIGN_IN = True
    assert warned() == [False, False, False]


def test_what_is_typed_when_time_runs_out_is_the_answer(exam, teacher, ada):
    start(ada)
    for text in ("It", "It reads"):
        ada.post(f"{LAB}written/why/draft/", {"source": text})
    assert "Nothing has been handed in" in teacher.page(url(exam, "marking/"))
    let_pass(31)
    assert ada.post(f"{LAB}written/why/draft/", {"source": "It reads and writes"}).status_code == 400
    assert Answer.objects.get().value == "It reads"
    review(teacher, exam, ada, met=[0], comment="Half of it.")
    assert score(ada, exam) == 1 and "Half of it." not in str(everything_shown(ada, exam, LAB))


def test_the_release_reaches_those_whose_time_is_over_and_can_be_withdrawn(exam, teacher, ada, bob):
    start(ada), answer(ada, "traffic", "4000"), answer(ada, "which", "1"), finish_exam(ada)
    release(teacher, exam), start(bob)
    paper = words(ada.page(url(exam, "paper/")))
    assert "Count the write." in paper and "working is secret" in paper and "Correct: The memory" in paper
    assert "Your mark: 3 (out of 12)" in words(ada.page(url(exam, "mark/")))
    assert answer(ada, "traffic", "8000") == {"correct": True} and score(ada, exam) == 3  # It is practice.
    assert (
        answer(bob, "traffic", "8000") == {"correct": None}
        and bob.get(url(exam, "paper/")).status_code == 403
    )
    teacher.post(url(exam, "exam/release/"), {"do": "withdraw"})
    assert ada.get(url(exam, "paper/")).status_code == 403


def test_a_student_can_be_let_back_in_or_start_again(exam, teacher, ada):
    start(ada), answer(ada, "traffic", "8000"), finish_exam(ada)
    path, first = url(exam, f"exam/resit/{ada.member.pk}/"), Mark.objects.get(member=ada.member).sitting
    teacher.post(path, {"do": "resume", "sitting": first})
    assert "Saved: 8 kB" in words(ada.page(LAB))
    for _ in range(2):
        teacher.post(path, {"do": "again", "sitting": first, "confirm": "on"})
        start(ada), answer(ada, "which", "0")
    assert score(ada, exam) == 0 and Answer.objects.values("sitting").order_by().distinct().count() == 2


def test_an_exam_that_was_started_stays_one_whatever_an_older_script_posts(exam, teacher, ada):
    start(ada)
    fields = {"title": "Final", "opens_at": "2020-01-01T12:00", "due_at": "2099-01-01T12:00"}
    fields |= {"points": 10, "late_percent": 0, "steps": STEPS}
    assert b"must stay one" in teacher.post(url(exam), fields | {"kind": "homework", "minutes": ""}).content
    teacher.post(url(exam), fields)
    exam.refresh_from_db()
    assert (exam.title, exam.is_exam, exam.minutes) == ("Final", True, 30)
