"""A real `brrrlab up`."""

import os
import re
import shutil
import signal
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import psutil

from tests.client import LINK, STARTED, Learner, wait_for

ROOT = Path(__file__).parents[1]
ONE_WEB_PROCESS = ["--web-processes", "1"]
"""For a site whose test is about something else. Each takes seconds to load the course."""


def brrrlab(*arguments, **environment):
    command = [sys.executable, "-m", "brrrlab", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT, env=os.environ | environment)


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
    def __init__(self, folder, device="cpu", flags=(), until=STARTED, **environment):
        self.until = until
        self.log = folder / "up.log"
        own = {"BRRRLAB_DATA": str(folder / "data"), "BRRRLAB_LOCKS": str(folder), "BRRRLAB_WARM_UP": "0"}
        self.environment = os.environ | own | environment
        self.environment["DJANGO_SETTINGS_MODULE"] = "webapp.settings"
        command = [sys.executable, "-m", "brrrlab", "up", "--port", "0", "--device", device, *flags]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, cwd=ROOT, env=self.environment, stdout=log, stderr=log)

    def __enter__(self):
        def link():
            assert self.process.poll() is None, self.log.read_text()
            printed = self.log.read_text()
            return self.until in printed and LINK.search(printed)

        try:
            self._unused_link, self.url = wait_for(link, 300).group(0, 1)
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

    @property
    def owner_link(self):
        """The printed link. It works once, so whoever asks after that gets a new one."""
        link, self._unused_link = self._unused_link, None
        return link or self.new_owner_link()

    def new_owner_link(self):
        command = [sys.executable, "manage.py", "signin_link"]
        return self.url + subprocess.check_output(command, cwd=ROOT, env=self.environment, text=True).strip()

    @cached_property
    def owner(self):
        return Learner(self, self.owner_link)

    def processes(self, *words):
        """The site's own processes whose command line has these words, oldest first."""
        family = psutil.Process(self.process.pid).children(recursive=True)
        living = [process for process in family if process.status() != psutil.STATUS_ZOMBIE]
        return sorted((p for p in living if set(words) <= set(p.cmdline())), key=lambda p: p.pid)
