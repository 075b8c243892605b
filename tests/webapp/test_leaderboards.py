"""A class's leaderboard, as its students and staff use it."""

import io
from datetime import timedelta

import pytest
import time_machine
from django.core.management import call_command
from django.utils import timezone

from labs.format import folders
from labs.format.parsing import loader
from labs.protocol import Graded, GradeJob
from tests.webapp.classes import assign, make_course, publish, score, words
from tests.webapp.conftest import Person
from webapp.audit.models import Entry as LogEntry
from webapp.courses.models import Assignment, Member
from webapp.leaderboards.models import Alias, Board, Entry
from webapp.lessons.models import Answer
from webapp.library import registry
from webapp.operations import backing_up, restoring
from webapp.privacy import erasure, export
from webapp.runs import pruning, queueing, submitting, sweeping
from webapp.runs.models import Execution, Purpose, Run, Worker
from webapp.teaching import doubles, erasing

pytestmark = pytest.mark.slow
FILES = loader.load(folders.TEMPLATE).files


def version(old="", new=""):
    assert old in FILES["lab.md"]
    return registry.version_of(loader.parse("own", FILES | {"lab.md": FILES["lab.md"].replace(old, new)}))


def passed(ms, rows=4096, **fields):
    timed = {"time_s": ms / 1000, "solution_s": 0.001, "timed_sizes": {"rows": rows}}
    return Graded(status="passed", message="Correct.", **timed | fields)


class Class:
    """One homework, whose challenge has its leaderboard switched on."""

    def __init__(self, teacher, students, finish):
        self.teacher, self.finish = teacher, finish
        self.course = make_course(teacher, *students)
        self.homework = assign(self.course, version(), ["add_up"])
        self.path = f"/classes/{self.course.pk}/leaderboard/"
        self.switch("on")
        self.board = self.homework.boards.get()

    def switch(self, do):
        return self.teacher.post(f"{self.path}switch/{self.homework.pk}/add_up/", {"do": do})

    def name(self, person, name):
        return person.post(self.path, {"name": name})

    def hand_in(self, person, source, events=None):
        run = Run.objects.get(pk=person.post("/labs/own/submit/add_up/", {"source": source}).json()["id"])
        return Answer.objects.get(run=self.finish(run, events or [passed(99)]))

    def enter(self, person, answer):
        return person.post(f"{self.path}enter/{self.board.pk}/", {"submission": answer.pk})

    def queue(self, person, source):
        assert self.enter(person, self.hand_in(person, source)).status_code == 302
        return Entry.objects.latest("pk").run

    def rank(self, person, source, graded):
        return self.finish(self.queue(person, source), [graded])

    def text(self, person):
        return words(person.page(self.path))

    def tables(self, person=None):
        found = []
        for board in (person or self.teacher).get(self.path).context["boards"]:
            for table in board["tables"]:
                found.append([(alias.name, round(time_s * 1000)) for alias, time_s in table.rows])
        return found


@pytest.fixture
def room(teacher, ada, bob, worker, finish):
    room = Class(teacher, [ada, bob], finish)
    room.name(ada, "Swift"), room.name(bob, "Tortoise")
    return room


def refusal(response):
    assert response.status_code == 400
    return str(response.context["error"])


def test_it_is_off_until_an_instructor_switches_it_on(teacher, ada):
    course = make_course(teacher, ada)
    homework, path = assign(course, version(), ["add_up"]), f"/classes/{course.pk}/leaderboard/"
    assert path not in ada.page(f"/classes/{course.pk}/") and path in teacher.page(f"/classes/{course.pk}/")
    assert "No leaderboard" in refusal(ada.post(path, {"name": "Swift"}))
    assert "Only a timed" in refusal(teacher.post(f"{path}switch/{homework.pk}/absent/", {"do": "on"}))
    teacher.post(f"{path}switch/{homework.pk}/add_up/", {"do": "on"})
    assert path in ada.page(f"/classes/{course.pk}/") and "Nobody has a time yet" in ada.page(path)
    teacher.post(f"/classes/{course.pk}/settings/", {"do": "copy", "title": "Next", "days": 7})
    assert Assignment.objects.count() == 2 and Board.objects.count() == 1


@pytest.mark.parametrize("option", ["ranks: 2", "timed: false"])
def test_a_challenge_without_a_time_can_have_none(teacher, option):
    text = f"---\nformat: 1\ntitle: Untimed\n---\n:::{{challenge}} add_up\n{option}\n:::\n"
    course = make_course(teacher)
    homework = assign(course, registry.version_of(loader.parse("own", FILES | {"lab.md": text})), ["add_up"])
    path = f"/classes/{course.pk}/leaderboard/"
    assert teacher.get(path).context["switches"] == []
    assert "Only a timed" in refusal(teacher.post(f"{path}switch/{homework.pk}/add_up/", {"do": "on"}))


def test_the_second_time_is_ranked_and_only_staff_see_who_is_who(room, ada, bob, teacher):
    Member.objects.filter(user=ada.user).update(family="Lovelace")
    run = room.rank(ada, "secret_trick = 1", passed(5))
    room.rank(bob, "x = 1", passed(3))
    assert room.tables(bob) == [[("Tortoise", 3), ("Swift", 5)]]
    page = bob.page(room.path)
    assert not any(secret in page for secret in ("Lovelace", "secret_trick", str(run.pk)))
    assert bob.get(f"/runs/{run.pk}/").status_code == 404
    assert "Swift Lovelace" in room.text(teacher)
    assert "Sum the rows, for a leaderboard" in ada.page("/runs/")


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        (" s WIFT", "taken"),
        ("Ｓwift", "taken"),
        ("x" * 25, "limit is 24"),
        ("Swi\u200bft", "invisible"),
        ("a\0", "invisible"),
        (" ", "letter or digit"),
        ("\u3164", "letter or digit"),
        ("Swift\ufe0f\u2800", "taken"),
        ("a" + "\u0301" * 9, "too many accents"),
    ],
)
def test_a_name_that_will_not_do(room, bob, typed, problem):
    assert problem in refusal(room.name(bob, typed))
    assert bob.user.aliases.get().name == "Tortoise"


@pytest.mark.parametrize("name", ["Ada ❤\ufe0f", "می\u200cدوم", "श्रीं"])
def test_a_name_may_have_what_its_script_needs(room, bob, name):
    room.name(bob, name)
    assert bob.user.aliases.get().name == name


def test_code_that_has_been_ranked_is_not_offered_again(room, ada):
    room.rank(ada, "x = 1", passed(5))
    assert "Enter it" not in room.text(ada) and "2 of 3 entries left. To enter again" in room.text(ada)
    newer = room.hand_in(ada, "x = 2")
    assert [answer for answer, _ in ada.get(room.path).context["boards"][0]["candidates"]] == [newer]


def test_an_instructor_is_told_which_challenges_no_worker_can_time(room, teacher):
    assert "can time it" not in room.text(teacher)
    Assignment.objects.update(version=version("{challenge} add_up\n", "{challenge} add_up\ndevices: [cpu]\n"))
    assert "No worker here can time it" in room.text(teacher)


def test_a_name_stays_text(room, ada, bob, teacher):
    room.name(ada, '"><b>Zoë</b>')
    room.rank(ada, "x = 1", passed(5))
    for person in (ada, bob, teacher):
        assert "<b>Zoë" not in person.page(room.path) and '"><b>Zoë</b>' in room.text(person)


def test_staff_remove_a_name_and_its_student_is_told(room, ada, bob, teacher):
    room.rank(ada, "x = 1", passed(5))
    remove = f"{room.path}remove/{ada.user.aliases.get().pk}/"
    assert "no longer in use" in refusal(teacher.post(remove, {"name": "An earlier name"}))
    teacher.post(remove, {"name": "Swift"})
    assert "Swift" not in room.text(bob) and "Staff removed your name “Swift”" in room.text(ada)
    assert "removed" in refusal(room.name(ada, "swift"))
    room.name(ada, "Polite")
    assert room.tables() == [[("Polite", 5)]]
    log = words(teacher.page(f"/classes/{room.course.pk}/log/"))
    assert "Removed a name from the leaderboard" in log and "Switched on the leaderboard for add_up" in log


def test_leaving_and_switching_off_hide_a_time_and_buy_no_other(room, ada):
    room.rank(ada, "x = 1", passed(5))
    room.switch("off")
    assert room.tables(ada) == [] and "Leave the leaderboard" in room.text(ada)
    assert "not open" in refusal(room.enter(ada, Answer.objects.get()))
    ada.post(f"{room.path}leave/")
    room.switch("on")
    assert room.tables() == [] and "Choose a name" in refusal(room.enter(ada, Answer.objects.get()))
    room.name(ada, "Back")
    assert room.tables() == [[("Back", 5)]]
    assert "only one" in refusal(room.enter(ada, Answer.objects.get()))


def test_a_dropped_or_detached_student_is_not_shown(room, ada, bob):
    room.rank(ada, "x = 1", passed(5)), room.rank(bob, "x = 1", passed(3))
    Member.objects.filter(user=ada.user).update(active=False)
    Member.objects.filter(user=bob.user).update(user=(heir := Person("heir")).user)
    assert room.tables() == [] and "Tortoise" not in heir.page(room.path)


def test_the_latest_of_three_entries_counts_and_equal_code_gets_one(room, ada):
    room.rank(ada, "x = 1", passed(5))
    assert "only one" in refusal(room.enter(ada, room.hand_in(ada, "# Again.\n\nx=1  # Please.")))
    submitting.cancel(room.queue(ada, "x = 2"))
    assert "You cancelled" in room.text(ada)
    room.rank(ada, "x = 3", passed(7))
    assert room.tables() == [[("Swift", 7)]]
    assert "used your 3 entries" in refusal(room.enter(ada, room.hand_in(ada, "x = 4")))


def test_one_entry_waits_at_a_time_in_the_fair_queue(room, ada, bob, settings):
    first, second = room.hand_in(ada, "x = 1"), room.hand_in(ada, "x = 2")
    theirs = room.hand_in(bob, "x = 1")
    assert room.enter(ada, first).status_code == room.enter(ada, first).status_code == 302
    assert "Wait for that one" in refusal(room.enter(ada, second))
    execution = Entry.objects.get().run.execution
    assert list(queueing.waiting()) == [execution] and execution.asked_by == ada.user
    assert "waiting for its second grading" in room.text(ada)
    settings.ACTIVE_RUNS_PER_LEARNER = 1
    bob.post("/labs/own/submit/add_up/", {"source": "x = 5"})
    assert "which is the limit" in refusal(room.enter(bob, theirs))


def test_a_failed_second_grading_is_told_and_costs_no_attempt_or_mark(room, ada, bob):
    Assignment.objects.update(attempts=2)
    room.rank(ada, "x = 1", Graded(status="wrong", message="Row 7 is off."))
    assert room.tables() == [] and score(ada, room.homework) == 10
    assert "did not pass its second grading" in room.text(ada) and "Row 7 is off." in room.text(ada)
    assert "Row 7" not in room.text(bob) and "1 attempt so far" in words(ada.page("/labs/own/"))
    room.rank(ada, "x = 2", passed(5))  # With no attempt left.
    assert room.tables() == [[("Swift", 5)]]


def test_handing_in_the_code_of_a_waiting_entry_is_a_run_of_its_own(room, ada):
    waiting = room.queue(ada, "x = 1")
    reply = ada.post("/labs/own/submit/add_up/", {"source": "x = 1"}).json()
    assert Run.objects.get(pk=reply["id"]).purpose == Purpose.SUBMISSION
    assert not Answer.objects.filter(run=waiting).exists()


@pytest.mark.parametrize(
    ("graded", "said"),
    [(passed(7, disturbed=True), "disturbed"), (Graded(status="passed", message=""), "could not time")],
)
def test_a_disturbed_or_untimed_pass_is_not_ranked_and_may_be_entered_again(room, ada, graded, said):
    room.rank(ada, "x = 1", graded)
    assert room.tables() == [] and said in room.text(ada) and "3 of 3 entries" in room.text(ada)
    assert export.export(ada.user)["leaderboard_entries"][0]["time_s"] is None
    assert room.enter(ada, Answer.objects.get()).status_code == 302


def test_a_grading_that_the_site_fails_is_tried_again(room, ada, heartbeat):
    run = room.finish(room.queue(ada, "x = 1"), [], state="failed")
    assert "waiting for its second grading" in room.text(ada)
    with time_machine.travel(timezone.now() + timedelta(seconds=16)):
        heartbeat(), sweeping.sweep()
        room.finish(run, [passed(5)])
    assert room.tables() == [[("Swift", 5)]]


def test_only_their_own_timely_timed_passes_can_be_entered(room, ada, bob):
    unfit = [
        room.hand_in(bob, "x = 1"),
        room.hand_in(ada, "x = 2", [Graded(status="too_slow", message="", time_s=1, solution_s=0.1)]),
        room.hand_in(ada, "x = 3", [Graded(status="passed", message="In the interpreter.")]),
        in_exam := room.hand_in(ada, "x = 4"),
        late := room.hand_in(ada, "x = 5"),
    ]
    Answer.objects.filter(pk=in_exam.pk).update(sitting="exam")
    Answer.objects.filter(pk=late.pk).update(created_at=room.homework.due_at + timedelta(seconds=1))
    for answer in unfit:
        assert "Choose a submission of yours" in refusal(room.enter(ada, answer))


def test_each_size_and_kind_of_device_has_its_own_table(room, ada, bob, heartbeat, recorded):
    room.rank(ada, "x = 1", passed(5)), room.rank(bob, "x = 1", passed(3, rows=2048))
    heartbeat(device=recorded.result.device.model_copy(update={"name": "Another card"}))
    room.rank(bob, "x = 1", passed(1))
    assert room.tables() == [[("Swift", 5)], [("Tortoise", 3)], [("Tortoise", 1)]]
    assert "On Another card, with rows = " in room.text(ada)


def test_new_rules_start_it_afresh_and_new_wording_does_not(room, ada):
    room.rank(ada, "x = 1", passed(5))
    Assignment.objects.update(version=version("Make it fast.", "Make it quick."))
    assert room.tables() == [[("Swift", 5)]]
    Assignment.objects.update(version=version("within: 3", "within: 2"))
    assert room.tables() == [] and "Choose a submission" in refusal(room.enter(ada, Answer.objects.get()))
    room.rank(ada, "x = 1", passed(6))
    assert room.tables() == [[("Swift", 6)]]


def test_an_exam_or_a_lab_that_has_not_opened_has_none(room, ada, bob):
    room.rank(ada, "x = 1", passed(5))
    elsewhere = assign(make_course(Person("other"), bob), version(), ["add_up"], kind="exam")
    assert room.tables(bob) == [] and room.tables(ada)
    elsewhere.delete()
    Assignment.objects.update(opens_at=timezone.now() + timedelta(hours=1))
    assert room.tables(bob) == [] and room.tables()
    Assignment.objects.update(kind="exam")
    assert room.tables() == [] and "homework" in refusal(room.switch("on"))


def test_nobody_sees_it_while_they_sit_any_exam(room, ada, bob, teacher):
    room.rank(ada, "x = 1", passed(5))
    assign(room.course, publish(teacher), kind="exam")
    bob.post("/labs/sums/exam/start/")
    assert "closed to you" in room.text(bob) and "Swift" not in room.text(bob)
    assert "No leaderboard" in refusal(room.name(bob, "The answer is 8"))
    bob.post("/labs/sums/exam/finish/", {"confirm": "on"})
    assert room.tables(bob) == [[("Swift", 5)]]


def test_an_export_has_only_their_own(room, ada, bob):
    room.rank(ada, "x = 1", passed(5)), room.rank(bob, "x = 1", passed(3))
    data = export.export(ada.user)
    assert data["leaderboard_names"] == [{"course__title": "Systems", "name": "Swift", "removed": False}]
    assert [(row["outcome"], row["time_s"]) for row in data["leaderboard_entries"]] == [("timed", 0.005)]
    assert "Tortoise" not in str(data)


def test_erasing_a_person_and_then_the_class(room, ada, bob, teacher):
    room.rank(ada, "x = 1", passed(5)), room.rank(bob, "x = 1", passed(3))
    erasure.erase(ada.user)
    assert room.tables() == [[("Tortoise", 3)]] and "Swift" not in str(list(LogEntry.objects.values()))
    make_course(Person("other"), bob)  # So the account stays.
    erasing.erase(room.course, by=teacher.user)
    assert not any(model.objects.exists() for model in (Alias, Board, Entry, Execution))
    assert "Tortoise" not in str(list(LogEntry.objects.values()))


def test_a_merge_keeps_the_name_of_the_account_that_stays(room, ada, bob, teacher):
    room.rank(ada, "x = 1", passed(5))
    doubles.merge(doubles.Pair(ada.member, bob.member, bob.user), teacher.user)
    assert room.tables() == [[("Tortoise", 5)]]


def test_it_outlasts_pruning(room, ada, settings):
    room.rank(ada, "x = 1", passed(5))
    settings.KEEP_TRACES_DAYS = 1
    with time_machine.travel(timezone.now() + timedelta(days=40)):
        pruning.prune()
    assert not Worker.objects.exists() and room.tables() == [[("Swift", 5)]]


@pytest.mark.django_db(transaction=True)
def test_it_is_restored_from_a_backup(room, ada, teacher):
    room.rank(ada, "x = 1", passed(5))
    backing_up.write(backup := io.BytesIO())
    call_command("flush", interactive=False)
    restoring.restore(backup)
    teacher.cookies.clear()
    teacher.force_login(teacher.user, "django.contrib.auth.backends.ModelBackend")
    assert room.tables() == [[("Swift", 5)]]


def test_the_time_and_size_are_those_of_a_real_grading(room, ada, supervisor, heartbeat):
    run = room.queue(ada, FILES["challenges/add_up/solution.py"])
    *events, _ = supervisor.run(GradeJob(**run.execution.job, files=FILES))
    [graded] = [event for event in events if isinstance(event, Graded)]
    heartbeat()  # The grading took longer than a worker may stay silent.
    room.finish(run, events)
    [table] = ada.get(room.path).context["boards"][0]["tables"]
    assert graded.timed_sizes == {"rows": 2**12} and table.rows[0][1] == pytest.approx(graded.time_s)
