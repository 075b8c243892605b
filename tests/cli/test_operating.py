"""`doctor`, `backup` and `restore`, and the settings of a hosted site."""

import json
import os
import re
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import servers
from tests.client import Learner
from tests.site import ONE_WEB_PROCESS, ROOT, Site, brrrlab

pytestmark = pytest.mark.slow


def doctor(**environment):
    done = brrrlab("doctor", "--json", "--device", "cpu", **environment)
    return done.returncode, {each["part"]: each for each in json.loads(done.stdout)}


def test_doctor_tries_a_running_site_through_its_queue(site):
    code, found = doctor(BRRRLAB_DATA=site.environment["BRRRLAB_DATA"])
    assert list(found) == ["database", "broker", "worker", "device", "compiler", "sandbox"]
    assert code == 0 and "through the queue" in found["device"]["detail"], found


def test_doctor_names_each_cure(tmp_path):
    port = servers.free_port()
    code, found = doctor(
        DATABASE_URL=f"postgres://brrrlab:hunter2@127.0.0.1:{port}/site",
        REDIS_URL=f"redis://:hunter2@127.0.0.1:{port}",
        CXX=str(tmp_path / "no-compiler"),
    )
    failed = {part: each["detail"] for part, each in found.items() if each["state"] == "FAILED"}
    assert code == 1 and list(failed) == ["database", "broker", "compiler"] and "hunter2" not in str(found)
    assert (
        "DATABASE_URL" in failed["database"]
        and "REDIS_URL" in failed["broker"]
        and "g++" in failed["compiler"]
    )


def test_a_running_site_moves_from_sqlite_to_a_running_one_on_postgresql(site, postgres, tmp_path):
    learner = Learner(site, site.link_for(name := uuid.uuid4().hex))
    learner.predict_chain()
    run = learner.run_chain(repeats="1 32", n="2^16")
    list(learner.stream(run))
    with ThreadPoolExecutor() as pool:
        saving = pool.submit(
            brrrlab, "backup", tmp_path / "backup", "--data", site.environment["BRRRLAB_DATA"]
        )
        while not saving.done():
            assert learner.post("/playground/draft/", {"source": uuid.uuid4().hex}) == {}
    assert saving.result().returncode == 0, saving.result().stderr

    def seen_by(person):
        result = json.loads(person.get(f"/runs/{run['id']}/result.json"))
        text = person.get(f"/runs/{run['id']}/reports/0/") + person.get("/labs/intensity/")
        steps = re.findall(r'(?s)<section class="step (?:explain|claim|predict).*?</section>', text)
        return (
            result,
            steps,
            re.findall(r'class="tag \w+">[^<]+', text),
            json.loads(person.get("/account/data.json"))["answers"],
        )

    database = postgres.new_database()
    with Site(tmp_path, flags=["--no-worker", *ONE_WEB_PROCESS], DATABASE_URL=database) as moved:
        done = brrrlab("restore", tmp_path / "backup", DATABASE_URL=database)
        assert done.returncode == 0, done.stderr
        moved.owner = Learner(moved, moved.new_owner_link())  # The printed link's account has been replaced.
        before = seen_by(learner)
        assert all(before) and seen_by(Learner(moved, moved.link_for(name))) == before
        assert moved.link_for("newcomer")
        assert "null character" in moved.owner.post("/accounts/", {"do": "link", "username": "a\0"})["error"]
        again = brrrlab("backup", tmp_path / "again", DATABASE_URL=database)
    back = brrrlab("restore", tmp_path / "again", "--data", tmp_path / "back")
    assert again.returncode == 0 and again.stdout.split()[1:5] == back.stdout.split()[1:5], back.stderr


def test_there_is_no_backing_up_a_site_that_is_not_there(tmp_path):
    done = brrrlab("backup", tmp_path / "backup", "--data", tmp_path / "typo")
    assert done.returncode == 1 and "no site" in done.stderr and not (tmp_path / "backup").exists()


def test_behind_tls_the_deployment_check_is_clean():
    environment = os.environ | {
        "BRRRLAB_URL": "https://labs.example.edu/",
        "DJANGO_SETTINGS_MODULE": "webapp.settings",
    }
    command = [sys.executable, "manage.py", "check", "--deploy", "--fail-level", "WARNING"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "no issues" in done.stdout, done.stderr


def test_the_worker_of_up_is_not_told_the_sites_secrets(site):
    [worker] = site.processes("brrrlab", "worker")
    assert "BRRRLAB_METRICS_TOKEN" in site.environment and "BRRRLAB_METRICS_TOKEN" not in worker.environ()
