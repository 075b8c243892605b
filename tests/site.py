"""A real `brrrlab up`, and a small HTTP client for it."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from functools import cached_property
from http.cookiejar import CookieJar
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]


def brrrlab(*arguments, **environment):
    command = [sys.executable, "-m", "brrrlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | environment)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def path_without(program, folder):
    """A PATH with everything on the present one but `program`."""
    folder.mkdir()
    for directory in filter(Path.is_dir, map(Path, os.environ["PATH"].split(":"))):
        for file in directory.iterdir():
            if file.name != program and not (folder / file.name).is_symlink():
                (folder / file.name).symlink_to(file)
    assert not shutil.which(program, path=folder)
    return str(folder)


class Site:
    def __init__(self, folder, device="cpu", **environment):
        self.log = folder / "up.log"
        self.environment = os.environ | {"BRRRLAB_DATA": str(folder / "data")} | environment
        self.environment["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
        command = [sys.executable, "-m", "brrrlab", "up", "--port", "0", "--device", device]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=ROOT, env=self.environment, stdout=log, stderr=log)

    def __enter__(self):
        def link():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"(http://\S+?)/sign-in/\S+", self.log.read_text())

        try:
            self.owner_link, self.url = wait_for(link, 300).group(0, 1)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(30)

    def link_for(self, username):
        self.owner.post_form("/accounts/", {"do": "create", "username": username})
        page = self.owner.post_form("/accounts/", {"do": "link", "username": username})
        return re.search(r'readonly value="(\S+)"', page)[1]

    @cached_property
    def owner(self):
        command = [sys.executable, "manage.py", "signin_link"]
        path = subprocess.check_output(command, cwd=ROOT, env=self.environment, text=True).strip()
        return Learner(self, self.url + path)

    def processes(self, *words):
        """The site's own processes whose command line has these words, oldest first."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        living = [process for process in family if process.status() != psutil.STATUS_ZOMBIE]
        return sorted((p for p in living if set(words) <= set(p.cmdline())), key=lambda p: p.pid)


class Learner:
    def __init__(self, site, link):
        self.url, self.cookies = site.url, CookieJar()
        handlers = [urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(self.cookies)]
        self.opener = urllib.request.build_opener(*handlers)
        self.opener.open(link, timeout=60).close()

    def get(self, path):
        with self.opener.open(self.url + path, timeout=60) as response:
            return response.read().decode()

    def post(self, path, fields=None):
        return json.loads(self.post_form(path, fields))

    def post_form(self, path, fields=None):
        token = next(cookie.value for cookie in self.cookies if cookie.name == "brrrlab_csrf")
        body = urllib.parse.urlencode(fields or {}, doseq=True).encode()
        try:
            response = self.opener.open(urllib.request.Request(self.url + path, body, {"X-CSRFToken": token}))
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.read().decode()

    def stream(self, run, cursor=0):
        """Each message of a run, with its cursor under `id` where it has one."""
        request = urllib.request.Request(f"{self.url}/runs/stream/?run={run['id']}")
        request.add_header("Last-Event-ID", str(cursor))
        with self.opener.open(request, timeout=60) as response:
            event_id = None
            for line in response:
                if line.startswith(b"id: "):
                    event_id = int(line[4:])
                elif line.startswith(b"data: "):
                    yield json.loads(line[6:]) | {"id": event_id}
                    event_id = None

    def predict_chain(self):
        assert "error" not in self.post("/labs/intensity/answer/shape/", {"answer": ["1"] * 10})
        assert "error" not in self.post("/labs/intensity/answer/gain/", {"answer": "8x"})

    def run_chain(self, **changes):
        return self.post("/labs/intensity/run/chain/", {f"set-{key}": text for key, text in changes.items()})
