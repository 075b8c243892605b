"""Many people at once, on a real site. benchmarks/whole_class.py does the same at full size."""

import json
import re
import resource
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

from brrrlab.cli import web_server
from tests import crowd, servers
from tests.client import wait_for
from tests.site import ONE_WEB_PROCESS, ROOT, Site

pytestmark = pytest.mark.slow
STUDENTS = 30


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def school(request, tmp_path_factory):
    database = {}
    if request.param == "postgres":
        database["DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    flags = ["--no-worker", "--web-processes", "2"]
    with Site(tmp_path_factory.mktemp("school"), flags=flags, **database) as site:
        yield site


def make_class(site, title):
    page = site.owner.post_form("/classes/", {"title": title, "time_zone": "UTC", "takes_code": "on"})
    return re.search(r'href="(/classes/\d+/)people/"', page)[1], re.search(r"<code>(\w+)</code>", page)[1]


def at_once(count, act):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(act, range(count)))


def test_a_class_joins_and_answers_at_once(school):
    path, code = make_class(school, "Rush")

    def attend(name):
        browser = crowd.Browser(school.url, defaultdict(list))
        crowd.join(browser, name, code)
        browser.fetch("answer", f"{crowd.LAB}answer/gain/", {"answer": "8x"})
        return len(json.loads(browser.fetch("page", "/account/data.json"))["answers"])

    assert crowd.arrive([f"student{n}" for n in range(STUDENTS)], 0, attend) == [1] * STUDENTS
    assert school.owner.get(f"{path}people/").count("@example.edu") == STUDENTS


def test_simultaneous_copies_of_one_post_take_effect_once(school):
    owner = school.owner
    at_once(6, lambda _: owner.post_form("/classes/", {"title": "Clicked", "time_zone": "UTC", "once": "x"}))
    assert owner.get("/classes/").count("Clicked") == 1
    at_once(6, lambda _: owner.post("/labs/intensity/answer/gain/", {"answer": "8x"}))
    assert len(json.loads(owner.get("/account/data.json"))["answers"]) == 1


def test_simultaneous_first_saves_of_a_mark_all_count(school):
    owner, (path, _) = school.owner, make_class(school, "Marks")
    page = owner.post_form(
        f"{path}people/new/", {"do": "save", "family": "X", "role": "student", "active": "on"}
    )
    member = re.search(r"people/(\d+)/data.json", page)[1]
    fields = {"title": "Lab", "opens_at": "2020-01-01T12:00", "due_at": "2090-01-01T12:00", "steps": "gain"}
    page = owner.post_form(
        f"{path}assignments/new/?lab=intensity", fields | {"points": 10, "late_percent": 0}
    )
    mark = re.search(r'href="([^"]+)class/"', page)[1] + f"marks/{member}/"
    seen = re.search(r'name="seen" value="([^"]*)"', owner.get(mark))[1].replace("&quot;", '"')
    changes = [{"override": 7}, {"note": "Seen in person."}, {"due_at": "2100-01-01T12:00"}]
    pages = at_once(3, lambda n: owner.post_form(mark, {"extra_attempts": 0, "seen": seen} | changes[n]))
    assert all("<h1>Gradebook" in page for page in pages)
    assert all(text in owner.get(mark) for text in ('value="7.0"', "Seen in person.", "2100-01-01"))


def test_one_more_web_process_serves_the_same_site(school):
    port = servers.free_port()
    command = [sys.executable, "-m", "brrrlab", "web", "--port", str(port)]
    process = subprocess.Popen(command, cwd=ROOT, env=school.environment)
    browser = crowd.Browser(f"http://127.0.0.1:{port}", defaultdict(list))
    browser.cookies = {cookie.name: cookie.value for cookie in school.owner.cookies}
    try:
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
        assert json.loads(browser.fetch("page", "/account/data.json"))["username"] == "owner"
    finally:
        browser.connection.close()
        process.send_signal(signal.SIGINT)
        process.wait(30)
    assert len(school.processes("uvicorn")) == 2


def test_responses_are_not_held_back_for_an_acknowledgement():
    with web_server.listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_healthz_and_doctor_notice_that_writes_fail(tmp_path):
    """A limit on the size of files stands in for a full disk, which only root could make."""
    limit = (resource.RLIMIT_FSIZE, (64 * 1024, resource.RLIM_INFINITY))
    with Site(tmp_path, flags=["--no-worker", *ONE_WEB_PROCESS]) as site:
        for process in site.processes("uvicorn"):
            process.rlimit(*limit)
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{site.url}/healthz")
        assert refusal.value.status == 503 and "disk is full" in json.load(refusal.value)["status"]

        command = [sys.executable, "-m", "brrrlab", "doctor", "--device", "cpu"]
        options = {"env": site.environment, "preexec_fn": lambda: resource.setrlimit(*limit)}
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, **options) as doctor:
            first_line = doctor.stdout.readline()
            doctor.kill()
        assert first_line.startswith("FAILED  database") and "disk is full" in first_line
