"""The final project on the site: diagnoses, the log of attempts, and its leaderboard."""

import io

import pytest
from django.core.management import call_command

from benchmarks.project.versions import CHALLENGE, FILES, LAB
from labs import protocol
from labs.protocol import Graded, GradeJob
from tests.jobs import outcome
from tests.webapp.classes import assign, make_course, score, url, words
from webapp.courses.models import Assignment
from webapp.leaderboards.models import Entry
from webapp.lessons import attempt_log
from webapp.lessons.models import Answer
from webapp.library import registry
from webapp.operations import backing_up, restoring
from webapp.privacy import erasure, export
from webapp.runs.models import Purpose, Run

pytestmark = pytest.mark.slow
PAGE = "/labs/project/"
MARKUP = "<img src=x onerror=alert(1)>"


def timed(ms, level="correct", batch=16):
    times = {"time_s": ms / 1000, "solution_s": 0.01, "starter_s": 0.12, "timed_sizes": {"batch": batch}}
    if level is None:
        return Graded(status="too_slow", message="", **times)
    return Graded(status="passed", message="", level=level, share=CHALLENGE.share_at(level), **times)


def post(person, source="x = 1", **fields):
    return person.post(f"{PAGE}submit/faster/", {"source": source, **fields}).json()


@pytest.fixture
def homework(teacher, ada, bob, worker):
    return assign(make_course(teacher, ada, bob), registry.version_of(LAB), ["faster", "account"], attempts=4)


@pytest.fixture
def submit(ada, homework, finish):
    def hand_in(graded, person=ada, **fields):
        return finish(Run.objects.get(pk=post(person, **fields)["id"]), [graded])

    return hand_in


def test_the_log_has_each_attempts_notes_time_and_speed_up(ada, bob, homework, submit):
    submit(timed(120, None), changed="Nothing.")
    submit(Graded(status="wrong", message=""), changed=MARKUP, expected="Twice\r\nas fast")
    submit(timed(40), changed="Fused it.", expected="2x, since half is at stake")
    page = ada.page(PAGE)
    assert "1 120 ms 1× Changed: Nothing. Too slow" in words(page)
    assert "3 40 ms 3× Changed: Fused it. Expected: 2x, since half is at stake Correct" in words(page)
    assert MARKUP not in page and MARKUP in words(page) and "Twice<br>as fast" in page
    assert "Fused it." not in bob.page(PAGE)


def test_points_rise_with_speed_and_only_all_of_them_open_the_solution(ada, homework, submit):
    scores = []
    for graded in (timed(120, None), timed(40), timed(14, "good"), timed(11, "solution")):
        assert "warm_up" not in ada.page(PAGE)
        submit(graded)
        scores.append(score(ada, homework))
    assert scores == [0, 2, 3.5, 5]


def test_a_submission_that_waits_for_its_grade_keeps_its_number(ada, submit):
    submit(Graded(status="unavailable", message=""), source="x = 0"), submit(timed(40))
    assert "Speed-up 2 40 ms" in words(ada.page(PAGE))
    assert "The numbers skip 1 submission with no grade" in words(ada.page(PAGE))
    assert "Not yet graded" in ada.page("/runs/")


def test_a_long_log_says_what_it_leaves_out(ada, submit, monkeypatch):
    monkeypatch.setattr(attempt_log, "MOST_ROWS", 1)
    submit(timed(40), changed="The first."), submit(timed(30), changed="The second.")
    text = words(ada.page(PAGE))
    assert "The first." not in text and "2 30 ms 4×" in text and "1 earlier attempt is left out" in text


@pytest.mark.parametrize(("note", "problem"), [("x" * 501, "limit is 500"), ("a\0", "null character")])
def test_a_note_that_will_not_do_costs_no_attempt(ada, homework, note, problem):
    assert problem in post(ada, expected=note)["error"] and not Run.objects.exists()


def test_staff_see_the_log_beside_the_account(ada, bob, teacher, homework, submit):
    run = submit(timed(40), changed="Fused it.")
    submit(timed(30), person=bob, changed="Not hers.")
    ada.post(f"{PAGE}answer/account/", {"answer": "See attempt 1."})
    marking = words(teacher.page(url(homework, f"marking/account/{ada.member.pk}/")))
    assert "See attempt 1." in marking and "40 ms 3× Changed: Fused it." in marking
    assert "Not hers." not in marking and f"Graded on {run.execution.device_label}." in marking
    code = words(teacher.page(f"/runs/{run.pk}/"))
    assert f"A submission to “{CHALLENGE.title}”" in code and "Your runs" not in code
    assert "Changed: Fused it." in words(teacher.page(url(homework, f"marks/{ada.member.pk}/lab/")))


def test_the_log_is_exported_and_erased(ada, submit):
    submit(timed(40), changed="Fused it.", expected="3x")
    [row] = export.export(ada.user)["answers"]
    assert (row["changed"], row["expected"], row["time_s"], row["starter_s"]) == (
        "Fused it.",
        "3x",
        0.04,
        0.12,
    )
    erasure.erase(ada.user)
    assert not Answer.objects.exists() and not Run.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_the_log_is_restored_from_a_backup(ada, submit):
    submit(timed(40), changed="Fused it.", expected="3x")
    backing_up.write(backup := io.BytesIO())
    call_command("flush", interactive=False)
    restoring.restore(backup)
    ada.cookies.clear()
    ada.force_login(ada.user, "django.contrib.auth.backends.ModelBackend")
    assert "40 ms 3× Changed: Fused it. Expected: 3x" in words(ada.page(PAGE))


def test_a_diagnosis_is_shown_in_the_challenge_and_is_no_attempt(
    ada, bob, homework, finish, recorded, submit
):
    run = Run.objects.get(pk=post(ada, FILES.starter, do="diagnose", changed="Not kept.")["id"])
    assert run.purpose == Purpose.DIAGNOSIS and run.execution.job["kind"] == "diagnosis"
    assert f'data-follow="{run.pk}"' in ada.page(PAGE)
    finish(run, protocol.replay(recorded.result))
    report_url = f"/runs/{run.pk}/reports/0/"
    for page in (ada.page(PAGE), ada.page(f"/runs/{run.pk}/")):
        assert (
            f'data-trace-report="{report_url}"' in page and "so far" not in words(page).split("To pass")[-1]
        )
    assert ada.get(report_url).status_code == 200 and bob.get(report_url).status_code == 404
    assert not Answer.objects.exists() and "diagnosed" in ada.page("/runs/")
    submit(timed(40))
    assert "Your last diagnosis" in ada.page(PAGE)


def test_a_diagnosis_of_code_that_fails_says_why(ada, homework, finish):
    gap = protocol.Missed(
        gap={"variant": "eager", "params": {}, "reason": f"Line 3: {MARKUP}", "failed": True}
    )
    finish(Run.objects.get(pk=post(ada, do="diagnose")["id"]), [gap])
    page = ada.page(PAGE)
    assert f"did not finish. Line 3: {MARKUP}" in words(page) and MARKUP not in page


def test_only_a_challenge_that_offers_a_diagnosis_gives_one(ada, worker):
    reply = ada.post("/labs/fusion/submit/gelu/", {"source": "x = 1", "do": "diagnose"}).json()
    assert "offers no diagnosis" in reply["error"] and 'value="diagnose"' not in ada.page("/labs/fusion/")


def test_an_exam_keeps_the_notes_and_shows_no_time(ada, homework, submit):
    Assignment.objects.update(kind=Assignment.Kind.EXAM, minutes=60)
    ada.post(f"{PAGE}exam/start/")
    assert "no feedback" in post(ada, do="diagnose")["error"]
    submit(timed(40), changed="Fused it.")
    assert "attempt-log" not in ada.page(PAGE)
    [row] = export.export(ada.user)["answers"]
    assert row["changed"] == "Fused it." and "time_s" not in row


def test_its_leaderboard_ranks_second_timings_which_stay_out_of_the_log(
    ada, bob, teacher, homework, submit, finish
):
    path = f"/classes/{homework.course_id}/leaderboard/"
    teacher.post(f"{path}switch/{homework.pk}/faster/", {"do": "on"})
    enter = f"{path}enter/{homework.boards.get().pk}/"
    too_slow = Answer.objects.get(run=submit(timed(120, None)))
    for person, name, ms in ((ada, "Swift", 41.7), (bob, "Tortoise", 31)):
        person.post(path, {"name": name})
        run = submit(timed(40), person=person, source=FILES.solution, changed="My secret.")
        person.post(enter, {"submission": Answer.objects.get(run=run).pk})
        finish(Entry.objects.latest("pk").run, [timed(ms)])
    assert ada.post(enter, {"submission": too_slow.pk}).status_code == 400
    board = words(bob.page(path))
    assert "1 Tortoise" in board and "2 Swift 41.7 ms" in board and "My secret." not in board
    assert "41.7 ms" not in words(ada.page(PAGE))  # A whole number could be one that a question drew.


def test_a_real_second_grading_is_ranked(ada, teacher, homework, submit, finish, supervisor, heartbeat):
    path = f"/classes/{homework.course_id}/leaderboard/"
    teacher.post(f"{path}switch/{homework.pk}/faster/", {"do": "on"})
    ada.post(path, {"name": "Swift"})
    answer = Answer.objects.get(run=submit(timed(40), source=FILES.solution))
    ada.post(f"{path}enter/{homework.boards.get().pk}/", {"submission": answer.pk})
    run = Entry.objects.get().run
    graded = outcome(supervisor, GradeJob(**run.execution.job, files=LAB.files)).graded
    assert graded.starter_s and graded.timed_sizes["sequence"] == 768, graded.message
    heartbeat()  # The grading took longer than a worker may stay silent.
    # Whether it was quick enough, and undisturbed, depends on the other tests that are running.
    finish(run, [graded.model_copy(update={"status": "passed", "disturbed": False})])
    [table] = ada.get(path).context["boards"][0]["tables"]
    assert table.rows[0][1] == pytest.approx(graded.time_s) and "vocabulary = 1027" in table.sizes
