import io

import pytest
from django.utils import timezone

from tests.webapp.classes import answer, decide
from tests.webapp.launching import arrive, deliver, launch
from tests.webapp.test_routes import contents
from webapp.courses.models import Member
from webapp.lti import rosters, services
from webapp.lti.models import Connection, Enrolment
from webapp.operations import backing_up, restoring

pytestmark = pytest.mark.slow


def sync():
    Connection.objects.update(roster_due_at=timezone.now())
    rosters.read_those_due()
    return Connection.objects.get().roster_problem


def places():
    rows = Member.objects.order_by("enrolment__subject")
    return list(rows.values_list("enrolment__subject", "role", "active"))


def test_a_roster_in_pages_adds_drops_and_brings_back(sums, lms):
    lms.add("tim", roles=["Instructor", "TeachingAssistant"])
    lms.add("parent", "Mentor")
    lms.add("away", status="Inactive")
    assert sync() == ""
    whole = [
        ("ada", "student", True),
        ("bob", "student", True),
        ("grace", "instructor", True),
        ("tim", "assistant", True),
    ]
    assert places() == whole
    assert Member.objects.exclude(user=None).count() == 1

    answer(ada := arrive(lms, "ada"), "traffic", "8000")
    listed = lms.people.pop("ada")
    sync()
    assert places() == [("ada", "student", False), *whole[1:]]
    lms.people["ada"] = listed
    sync()
    assert places() == whole and ada.user.memberships.get().marks.get().earned == 0.5


def test_a_roster_that_fails_part_way_or_is_empty_drops_nobody(sums, lms):
    sync()
    before = places()
    elsewhere = {"Link": f'<{lms.url.replace("localhost", "127.0.0.1")}/members/Course>; rel="next"'}
    again = {"Link": f'<{lms.url}/members/Course?From=2>; rel="next"'}
    for fault, reason in [
        ((500, {"error": "Oops"}), "status 500"),
        ((200, {"members": [{"roles": []}]}), "cannot be read"),
        ((200, "<html>"), "not JSON"),
        ((200, {"members": []}, elsewhere), "another server"),
        (
            (200, {"members": [lms.people["bob"]] * (services.MAX_ROSTER_PEOPLE // 2)}, again),
            "more than 20,000",
        ),
    ]:
        lms.faults["members from", 2] = fault
        assert reason in sync() and places() == before
    lms.people.clear()
    assert "lists nobody" in sync() and places() == before
    assert "lists nobody" in lms.teacher.page(f"/lti/classes/{sums.course_id}/")


def test_places_from_a_file_are_matched_by_id_or_address_and_never_by_name(sums, lms):
    lms.add("ada", lis_person_sourcedid="00412")
    lms.add("cy", lis_person_sourcedid="7")
    rows = [{"student_id": "412"}, {"email": "Bob@School.example"}]
    rows += [{"given": "Cy", "family": "Of cy"}, {"email": "cy@school.example", "student_id": "8"}]
    listed = [Member.objects.create(course=sums.course, from_roster=True, **row) for row in rows]
    sync()
    subject_of = dict(Enrolment.objects.values_list("member", "subject"))
    assert [subject_of.get(each.pk) for each in listed] == ["ada", "bob", None, None]
    assert arrive(lms, "bob").user.memberships.get() == listed[1]


def test_somebody_who_joined_by_code_becomes_one_with_the_rosters_entry(sums, lms, ada):
    Member.objects.create(course=sums.course, user=ada.user, family="L")
    answer(ada, "traffic", "8000")
    sync()
    ada.post(launch(lms, "ada", browser=ada).request["PATH_INFO"], {"account": ada.user.pk})
    deliver(lms)
    assert sums.course.students.count() == 2 and lms.mark("ada") == 5


def test_a_merge_keeps_the_way_to_the_lms_and_refuses_two_of_its_people(sums, lms, bob):
    joined = Member.objects.create(course=sums.course, user=bob.user, family="B")
    answer(bob, "traffic", "8000")
    ada = arrive(lms, "ada").user.memberships.get()
    sync()
    listed = Enrolment.objects.get(subject="bob").member

    def merge(one, other):
        path = f"/classes/{sums.course_id}/people/{one.pk}/merge/"
        return lms.teacher.post(path, {"other": other.pk, "do": "merge", "confirm": "on"})

    assert "two people" in str(merge(ada, listed).context["error"])
    merge(joined, listed)
    deliver(lms)
    assert lms.mark("bob") == 5


@pytest.mark.django_db(transaction=True)
def test_backups_exports_and_erasure_cover_the_lms(sums, lms):
    ada = arrive(lms, "ada")
    ada.member = ada.user.memberships.get()
    decide(lms.teacher, sums, ada, override=4)
    deliver(lms)
    exported = ada.get("/account/data.json").json()["lms"]
    assert [exported[name][0][key] for name, key in [("accounts", "subject"), ("marks_sent", "points")]] == [
        "ada",
        4,
    ]

    backing_up.write(backup := io.BytesIO())
    lms.teacher.post(f"/classes/{sums.course_id}/erase/", {"title": "Fast Systems"})
    assert "'ada'" not in str(contents()) and "ada@" not in str(contents())
    restoring.restore(backup, replace=True)
    assert arrive(lms, "ada").user == ada.user
    deliver(lms)
    assert len(lms.received) == 1
