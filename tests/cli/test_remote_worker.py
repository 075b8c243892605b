"""A worker on another host, whose clock is five minutes slow, reaches the broker over TLS."""

import time
from contextlib import ExitStack

import pytest

from brrrlab import broker
from labs import protocol
from tests import servers
from tests.client import Learner, wait_for
from tests.site import ONE_WEB_PROCESS, ROOT, Site
from tests.stand_ins import network
from webapp.runs import consumer
from webapp.runs.models import Worker

SLOW = """import time, torch
def inputs(device, n=1):
    time.sleep(1)
    return (torch.ones(n, device=device),)
def run(x): return x + 1
"""
SLOW_CLOCK = """import sys, time
if "brrrlab" in sys.orig_argv:
    import time_machine
    time_machine.travel(time.time() - 300).start()
"""


@pytest.mark.slow
def test_it_joins_measures_and_outlasts_a_cut_cable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    with ExitStack() as stack:
        hosts = network.TwoHosts(stack)
        redis = stack.enter_context(servers.TlsRedis(folder, network.SERVER, prefix=hosts.on(hosts.server)))
        (folder / "sitecustomize.py").write_text(SLOW_CLOCK)
        worker = stack.enter_context(
            servers.Worker(folder, redis, hosts.on(hosts.client), PYTHONPATH=f"{folder}:{ROOT}")
        )
        site = stack.enter_context(
            Site(folder, flags=["--no-worker", *ONE_WEB_PROCESS], REDIS_URL=redis.local_url)
        )
        learner = Learner(site, site.owner_link)
        wait_for(lambda: '"workers": 1' in learner.get("/healthz"), 300)

        run = learner.post("/playground/run/", {"source": SLOW, "do": "sweep", "sizes": "1 2 3"})
        next(message for message in learner.stream(run) if message["kind"] == "point")
        with hosts.cut():
            wait_for(lambda: '"workers": 0' in learner.get("/healthz"))
        messages = list(learner.stream(run))
        assert messages[-1]["state"] == "done"
        sizes = [message["params"]["n"] for message in messages if message["kind"] == "point"]
        assert sizes[-3:] == [1, 2, 3]
        # Heartbeats have a connection of their own, and may come back after the job's events have.
        wait_for(lambda: '"workers": 1' in learner.get("/healthz"))
        assert worker.process.poll() is None


@pytest.mark.parametrize(("age_s", "is_listed"), [(1, True), (90, False), (None, True)])
def test_an_old_heartbeat_brings_no_worker_back(age_s, is_listed, db, monkeypatch):
    monkeypatch.setattr(consumer, "_broker_clock", lambda: broker.Clock(broker.FILESYSTEM))
    device = {
        "kind": "cpu",
        "name": "Any",
        "processors": 1,
        "memory_bytes": 1,
        "cache_bytes": 1,
        "software": {},
    }
    beat = protocol.Heartbeat(
        worker="far", device=device, sandbox={"state": "holds"}, sent_at_s=age_s and time.time() - age_s
    )
    consumer._heartbeat(beat.model_dump(mode="json"))
    assert Worker.alive().exists() == is_listed
