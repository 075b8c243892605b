"""Every route, for every role. A route that is missing from the tables in `routes/` fails the test."""

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.test import Client
from django.urls import URLResolver, get_resolver, resolve

from brrrlab.core import discovery
from labs import protocol
from tests.stand_ins.provider import Provider
from tests.webapp.classes import answer, assign, make_course, publish
from tests.webapp.conftest import Person
from tests.webapp.routes import ANYONE, MARKUP, SIGNED_IN
from webapp.accounts import links
from webapp.accounts.models import User
from webapp.courses.models import Member
from webapp.library import registry
from webapp.playground.models import Share, SharedComparison
from webapp.runs.models import Run
from webapp.sso.configuration import DISCOVERY_PATH, Configuration

TABLES = list(discovery.import_modules_of("tests.webapp.routes"))
ROUTES, WAYS_IN = {}, {}
for table in TABLES:
    ROUTES.update(table.ROUTES)
    WAYS_IN.update(getattr(table, "WAYS_IN", {}))
POSTED = {
    "do": "save",
    "override": "9",
    "extra_attempts": "1",
    "role": "assistant",
    "active": "on",
    "source": "x",
}


def patterns(resolver, prefix=""):
    for each in resolver.url_patterns:
        route = prefix + str(each.pattern)
        yield from patterns(each, route) if isinstance(each, URLResolver) else [route]


def contents():
    ours = [model for model in apps.get_models() if model.__module__.startswith("webapp")]
    return [list(model.objects.order_by("pk").values()) for model in ours if model.__name__ != "LabVersion"]


class Writes:
    """Notices each statement that may change the database. Reading all of it takes far longer than a page."""

    def __init__(self):
        self.any = False

    def __call__(self, execute, sql, *rest):
        self.any |= not sql.startswith(("SELECT", "SAVEPOINT", "RELEASE", "ROLLBACK"))
        return execute(sql, *rest)


@pytest.fixture
def single_sign_on(settings):
    with Provider() as provider:
        discovery_url = provider.url + DISCOVERY_PATH
        settings.OIDC = Configuration(provider.url, discovery_url, "id", "secret", MARKUP, "openid", "", "")
        yield


@pytest.fixture
def world(db, worker, finish, recorded, single_sign_on):
    people = {name: Person(name) for name in SIGNED_IN} | {"visitor": Client()}
    ada, teacher = people["ada"], people["teacher"]
    User.objects.filter(username="owner").update(is_superuser=True)
    course, other = make_course(teacher, ada, people["classmate"]), make_course(people["other_teacher"])
    Member.objects.create(course=course, user=people["assistant"].user, role="assistant")
    Member.objects.filter(user=ada.user).update(given=MARKUP, section=MARKUP)
    assignment = assign(course, publish(teacher, "Some prose", f"{MARKUP} $\\text{{{MARKUP}}}$"))
    type(course).objects.update(title=MARKUP)
    (
        answer(ada, "ratio", "2"),
        answer(ada, "traffic", "1"),
        answer(ada, "traffic", "2"),
        answer(ada, "traffic", "3"),
    )
    ids = {"run": finish(ada.predict().run()).pk, "card": recorded.card}
    for name in ("code", "more"):
        reply = ada.post("/playground/run/", {"source": f"{name} = '{MARKUP}'"}).json()
        ids[name] = finish(Run.objects.get(pk=reply["id"]), [protocol.Printed(text=MARKUP)]).pk
    ids |= {"course": course.pk, "other": other.pk, "assignment": assignment.pk, "member": ada.member.pk}
    ids["theirs"] = assign(other, registry.version_of(registry.installed_labs()["memory"])).pk
    ids["share"] = Share.objects.create(run_id=ids["more"]).token
    ids["pair"] = SharedComparison.objects.create(before_id=ids["code"], after_id=ids["more"]).token
    Run.objects.filter(pk=ids["more"]).update(name=MARKUP)
    ids["invitation"] = Member.objects.create(course=other, family=MARKUP).invitation
    for table in TABLES:
        if hasattr(table, "prepare"):
            table.prepare(people, ids)
    return people, ids


def test_no_route_is_missing_from_the_table(world):
    listed = {resolve(path.format(**world[1]).partition("?")[0]).route for path in ROUTES}
    assert listed == set(patterns(get_resolver()))


@pytest.mark.slow
@pytest.mark.parametrize("role", sorted(ANYONE))
def test_each_role_reaches_only_its_own(role, world):
    people, ids = world
    person, before = people[role], contents()
    for route, allowed in ROUTES.items():
        path, answered = route.format(**ids), []
        for request in (person.get, lambda path: person.post(path, POSTED)):
            cookies = {name: morsel.value for name, morsel in person.cookies.items()}
            with transaction.atomic(), connection.execute_wrapper(writes := Writes()):
                response = request(path)
                to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/?")
                answered.append(response.status_code in (200, 302, 400) and not to_sign_in)
                assert role in allowed or not writes.any or contents() == before, route
                transaction.set_rollback(True)
            person.cookies.load(cookies)
            assert response.status_code < 500 and "default-src 'self'" in response["Content-Security-Policy"]
            if not response.streaming:
                text = response.content.decode(errors="replace")
                assert MARKUP not in text or "text/html" not in response["Content-Type"], route
                assert role == "teacher" or not ("working is secret" in text or "answer: 8 * n" in text), (
                    route
                )
        assert any(answered) == (role in allowed), route


def test_a_closed_site_shows_a_visitor_only_the_ways_in(world, settings):
    people, ids = world
    settings.REQUIRE_SIGN_IN = True
    visitor, reached = people["visitor"], set()
    for route in ROUTES:
        path = route.format(**ids)
        response = visitor.get(path)
        if route in WAYS_IN:
            assert response.status_code == WAYS_IN[route], route
        elif response.status_code == 200:
            reached.add(route)
        elif route not in ("/sign-out/", "/metrics", "/sign-in/guessed/"):
            assert response.url.startswith("/sign-in/?next="), route
            assert visitor.post(path).status_code == 401, route
    assert reached == {"/sign-in/", "/join/", "/join/{invitation}/", "/healthz"}
    assert people["ada"].get("/labs/intensity/").status_code == 200
    assert visitor.get(links.issue(people["ada"].user), follow=True).context["user"] == people["ada"].user
