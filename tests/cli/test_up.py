"""`brrrlab up`, with real processes."""

import socket
from pathlib import Path

import psutil
import pytest

from tests.client import Learner, wait_for
from tests.site import ONE_WEB_PROCESS, Site, brrrlab, path_without

pytestmark = pytest.mark.slow
SMALL = {"repeats": "1 32", "n": "2^16"}


def test_a_port_in_use_is_named_with_its_cure(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = brrrlab("up", "--port", taken.getsockname()[1], "--data", tmp_path)
    assert done.returncode == 1 and "already in use" in done.stderr and "--port" in done.stderr


def test_without_redis_it_still_measures_and_ctrl_c_leaves_nothing(tmp_path):
    with Site(tmp_path, PATH=path_without("redis-server", tmp_path / "bin")) as site:
        assert "through files" in site.log.read_text() and site.url.startswith("http://127.0.0.1:")
        learner = Learner(site, site.owner_link)
        learner.predict_chain()
        messages = list(learner.stream(learner.run_chain(**SMALL)))
        assert messages[-1]["state"] == "done"
        assert sum(message["kind"] == "point" for message in messages) == 4
        busy = learner.run_chain(repeats="1000 1001 1002")
        next(message for message in learner.stream(busy) if message.get("phase"))
        family = site.processes()
    assert site.process.returncode == 0
    assert psutil.wait_procs(family, timeout=1)[1] == []


def test_a_stream_resumes_from_its_cursor(site):
    learner = Learner(site, site.link_for("resumes"))
    learner.predict_chain()
    run = learner.run_chain(**SMALL)
    ids = [message["id"] for message in learner.stream(run) if message["id"]]
    assert [message["id"] for message in learner.stream(run, ids[2]) if message["id"]] == ids[3:]


def test_a_busy_worker_hears_cancel_and_takes_the_next_job(site):
    learner = Learner(site, site.link_for("cancels"))
    standing = set(site.processes("worker.process.fork_server"))  # The parent, and any residents.
    slow = learner.post("/playground/run/", {"source": "import time; time.sleep(55)"})
    next(message for message in learner.stream(slow) if message.get("phase"))
    runners = set(site.processes("worker.process.fork_server")) - standing
    learner.post(f"/runs/{slow['id']}/cancel/")
    assert runners and psutil.wait_procs(runners, timeout=30)[1] == []
    learner.predict_chain()
    assert list(learner.stream(learner.run_chain(**SMALL)))[-1]["state"] == "done"


def test_a_killed_worker_comes_back_and_its_run_finishes(site):
    learner = Learner(site, site.link_for("survives"))
    source = "import time; time.sleep(2)\ndef inputs(device): pass\ndef run(): pass"
    run = learner.post("/playground/run/", {"source": source})
    next(message for message in learner.stream(run) if message.get("phase"))
    site.processes("brrrlab", "worker")[0].kill()
    assert list(learner.stream(run))[-1]["state"] == "done"
    wait_for(lambda: '"workers": 1' in learner.get("/healthz"))


def test_one_data_folder_serves_one_site(site):
    done = brrrlab("up", "--port", 0, "--data", site.environment["BRRRLAB_DATA"])
    assert done.returncode == 1 and "already running" in done.stderr
    assert Path(site.environment["BRRRLAB_DATA"]).stat().st_mode & 0o077 == 0


def test_a_run_can_be_asked_for_as_soon_as_the_link_is_printed(tmp_path):
    with Site(tmp_path, flags=ONE_WEB_PROCESS, until="/sign-in/") as site:
        learner = Learner(site, site.owner_link)
        learner.predict_chain()
        run = learner.run_chain(n="4096", repeats="1")
        assert "error" not in run and run["id"]
