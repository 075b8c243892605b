"""The site and the workers consume with one configuration, which must outlast Redis at any moment."""

import subprocess
import sys

import pytest

from brrrlab import broker
from tests import servers
from tests.client import wait_for
from tests.site import ROOT

pytestmark = pytest.mark.slow
CONSUMER = """
import os, sys, time
from celery import signals
from brrrlab import broker

app = broker.celery_app("consumer", sys.argv[1])

@app.task(name="say")
def say(word, pid=None):
    print(word, flush=True)

@signals.task_received.connect
def before_the_acknowledgement(request, **_):
    if pid := request.kwargs.get("pid"):
        os.kill(pid, 9)
        time.sleep(0.5)

broker.serve(app, "words", "consumer")
"""


def test_a_consumer_goes_on_after_redis_dies_before_an_acknowledgement(tmp_path):
    log = tmp_path / "log"
    with servers.Redis(tmp_path) as redis, log.open("w") as output:
        command = [sys.executable, "-c", CONSUMER, redis.url]
        consumer = subprocess.Popen(command, cwd=ROOT, stdout=output, stderr=output)
        try:
            with broker.celery_app("sender", redis.url) as app:
                app.send_task("say", ["<first>"], {"pid": redis.process.pid}, queue="words")
                wait_for(lambda: "Couldn't ack" in log.read_text())
                redis.process.wait()
                redis.start()
                app.send_task("say", ["<second>"], queue="words")
            wait_for(lambda: "<second>" in log.read_text(), 40)
        finally:
            consumer.kill()
            consumer.wait()
    assert log.read_text().count("<first>") == 1
