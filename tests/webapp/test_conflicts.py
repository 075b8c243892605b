"""No edit silently overwrites another, and a form that is sent twice does its work once."""

import html
import re

import pytest

from tests.webapp.classes import assign, make_course, publish
from tests.webapp.conftest import Person
from webapp.courses.models import Assignment, Course, Mark, Member
from webapp.editor.models import Draft, KeptText
from webapp.library.models import AuthoredLab

pytestmark = pytest.mark.slow


def hidden(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page)[1])


def form_on(person, path):
    """The fields that a browser would send from the page as it is now."""
    form = person.get(path).context["form"]
    fields = {}
    for field in form:
        value = field.value()
        if hasattr(value, "strftime"):
            value = value.strftime("%Y-%m-%dT%H:%M")
        if value is not None and value is not False:
            fields[field.name] = value
    return fields


@pytest.fixture
def assignment(teacher, ada):
    return assign(make_course(teacher, ada), publish(teacher))


@pytest.fixture
def colleague(assignment):
    person = Person("colleague")
    Member.objects.create(course=assignment.course, user=person.user, role="instructor")
    return person


EDITORS = [
    ("/playground/", "/playground/draft/"),
    ("/labs/fusion/", "/labs/fusion/draft/gelu/"),
    ("/write/sums/edit/experiments.py", "/write/sums/save/experiments.py"),
]


@pytest.mark.parametrize(("page", "save"), EDITORS)
def test_two_tabs_keep_both_texts(page, save, teacher, assignment, worker):
    base = hidden(teacher.page(page), "base")
    first = teacher.post(save, {"source": "# first tab", "base": base}).json()
    second = teacher.post(save, {"source": "# second tab", "base": base}).json()
    assert (first["kept"], len(second["kept"])) == ([], 1)
    shown = teacher.page(page)
    assert "# first tab" in shown and "# second tab" in shown and "another tab" in shown


@pytest.mark.parametrize(("page", "save"), EDITORS)
def test_one_tab_never_conflicts_with_itself(page, save, teacher, assignment, worker):
    base = hidden(teacher.page(page), "base")
    for text in ("# one", "# two", ""):
        for _ in range(2):  # The second is a retry, whose first reply was lost.
            reply = teacher.post(save, {"source": text, "base": base}).json()
        base = reply["base"]
        assert reply["kept"] == []


def test_a_script_that_names_no_base_destroys_nothing(ada):
    for text in ("x = 1", "x = 12", "y = 2"):
        assert ada.post("/playground/draft/", {"source": text}).json() == {}
    assert (Draft.objects.get().source, KeptText.objects.get().source) == ("y = 2", "x = 12")


def test_code_under_an_example_is_kept_until_its_owner_discards_it(ada, bob):
    fields = {"source": "# an example", "base": "", "replaced": "# my own"}
    [kept] = ada.post("/playground/draft/", fields).json()["kept"]
    bob.post("/playground/draft/", {"source": "", "discard": [kept, "nonsense", "9" * 40]})
    assert "# my own" in ada.page("/playground/")
    ada.post("/playground/draft/", {"source": "# an example", "discard": kept})
    assert "# my own" not in ada.page("/playground/")


def test_a_removed_file_comes_back_whole_with_what_another_tab_typed(teacher, assignment):
    text = AuthoredLab.objects.get().files["experiments.py"]
    teacher.post("/write/sums/files/", {"name": "experiments.py", "remove": ""})
    assert "Undo: restore the file" in teacher.page("/write/sums/edit/lab.md")
    assert teacher.post("/write/sums/save/experiments.py", {"source": "# typed on"}).status_code == 400
    teacher.post("/write/sums/files/", {"name": "experiments.py", "restore": ""})
    assert AuthoredLab.objects.get().files["experiments.py"] == text
    assert "# typed on" in teacher.page("/write/sums/edit/experiments.py")


@pytest.mark.parametrize("says_what_it_saw", [True, False])
def test_an_extension_keeps_a_colleagues_override(says_what_it_saw, teacher, colleague, ada, assignment):
    path = f"/classes/{assignment.course_id}/assignments/{assignment.pk}/marks/{ada.member.pk}/"
    stale = form_on(colleague, path)
    if not says_what_it_saw:
        del stale["seen"]
    assert teacher.post(path, form_on(teacher, path) | {"override": 7}).status_code == 302
    assert colleague.post(path, stale | {"due_at": "2100-01-01T12:00"}).status_code == 302
    assert (Mark.objects.get().override, Mark.objects.get().due_at.year) == (7, 2100)


def test_two_values_for_one_field_are_both_shown_and_the_second_can_insist(
    teacher, colleague, ada, assignment
):
    path = f"/classes/{assignment.course_id}/assignments/{assignment.pk}/marks/{ada.member.pk}/"
    stale = form_on(colleague, path)
    teacher.post(path, form_on(teacher, path) | {"override": 7})
    page = colleague.post(path, stale | {"override": 3}).content.decode()
    assert "changed to “7.0”" in page and 'value="3"' in page and Mark.objects.get().override == 7
    colleague.post(path, stale | {"override": 3, "seen": hidden(page, "seen")})
    assert Mark.objects.get().override == 3


@pytest.mark.parametrize(
    ("where", "model", "ours", "theirs"),
    [
        ("settings/", Course, {"title": "Renamed"}, {"time_zone": "UTC"}),
        ("assignments/{assignment}/", Assignment, {"points": 20}, {"title": "Renamed"}),
        ("people/{member}/", Member, {"given": "Ada"}, {"student_id": "007"}),
    ],
)
def test_every_staff_form_merges(where, model, ours, theirs, teacher, colleague, ada, assignment):
    path = f"/classes/{assignment.course_id}/" + where.format(assignment=assignment.pk, member=ada.member.pk)
    forms = [form_on(person, path) for person in (teacher, colleague)]
    for person, form, change in zip((teacher, colleague), forms, (ours, theirs), strict=True):
        assert person.post(path, form | change | {"do": "save"}).status_code == 302
    assert model.objects.filter(**ours, **theirs).count() == 1


def test_a_double_click_makes_one_class_and_a_fresh_form_another(teacher, assignment):
    fields = {"title": "Twice", "time_zone": "UTC"}
    once = hidden(teacher.page("/classes/"), "once")
    assert len({teacher.post("/classes/", fields | {"once": once}).url for _ in range(2)}) == 1
    teacher.post("/classes/", fields | {"once": hidden(teacher.page("/classes/"), "once")})
    assert Course.objects.filter(title="Twice").count() == 2


@pytest.mark.parametrize(
    ("path", "fields", "made"),
    [
        ("/classes/", {"title": "New", "time_zone": "UTC"}, Course),
        ("{course}settings/", {"do": "copy", "title": "Copy", "days": 7}, Course),
        ("{course}people/new/", {"do": "save", "family": "New", "role": "student", "active": "on"}, Member),
        ("/write/", {"slug": "new", "source": "-"}, AuthoredLab),
    ],
)
def test_any_form_that_makes_something_can_be_sent_twice(path, fields, made, teacher, assignment):
    before = made.objects.count()
    replies = [
        teacher.post(path.format(course=f"/classes/{assignment.course_id}/"), fields) for _ in range(2)
    ]
    assert replies[0].url == replies[1].url and made.objects.count() == before + 1
