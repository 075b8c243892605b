"""`brrrlab up`: the whole product on one machine."""

import contextlib
import fcntl
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TextIO

from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from brrrlab import broker
from brrrlab.cli import children, site, web_server
from brrrlab.cli.children import Child
from brrrlab.core import environment
from brrrlab.core.collector import rare_garbage_collection
from brrrlab.core.errors import UserError
from labs.format import folders
from labs.format.faults import LabError
from labs.format.parsing import loader
from webapp.common import data_folder
from worker import settings as worker_settings

WORKER_WAIT_S = 180


def run(
    host: str,
    port: int,
    data: Path | None,
    device: str | None,
    with_worker: bool = True,
    web_processes: int | None = None,
) -> None:
    settings = worker_settings.load(device=device)
    os.environ.update(BRRRLAB_DEVICE=settings.device, BRRRLAB_CACHE=str(settings.cache))
    os.environ["BRRRLAB_LAB_FOLDERS"] = os.pathsep.join(map(str, folders.extra()))
    with rare_garbage_collection():
        _require_labs_that_load()
    folder = site.choose(data)

    with (
        web_server.listen(host, port) as listener,  # First, so that a port in use is reported at once.
        _sole_user_of(folder) as lock,
        tempfile.TemporaryDirectory(prefix="brrrlab-") as private,
    ):
        address = web_server.settle_address(host, listener)
        brokers = _brokers(Path(private), lock)
        python = [sys.executable, "-m"]
        worker = Child("worker", [*python, "brrrlab", "worker"], environment=environment.for_workers())
        workers = [worker] if with_worker else []
        results = Child("results process", [*python, "django", "results"])
        web = web_server.processes(listener, web_processes or web_server.default_process_count())
        with children.family([*web, *workers], [results], brokers):
            with _saying_that_the_worker_loads(folder, with_worker), rare_garbage_collection():
                started_at = _start(brokers, workers, results, web)
                _print_link(address)
                _wait_for_worker(workers, results, started_at)
            _announce(folder)
            children.keep_alive([*brokers, results, *workers, *web])


def run_web_process(host: str, port: int, data: Path | None) -> None:
    """One more web process for a site that `brrrlab up` is running."""
    folder = site.choose(data)
    os.environ["BRRRLAB_LAB_FOLDERS"] = os.pathsep.join(map(str, folders.extra()))
    with web_server.listen(host, port) as listener:
        address = web_server.settle_address(host, listener)
        if site.is_missing() or site.pending_migrations():
            raise UserError(
                f"There is no up-to-date site in {folder}. Start `brrrlab up` first, "
                "and give this command the same --data and DATABASE_URL."
            )
        if not (environment.broker_url() or data_folder.private_broker(folder)):
            raise UserError("There is no broker. Start `brrrlab up` first, or set the site's REDIS_URL.")
        connection.close()
        web = web_server.processes(listener, 1)
        with children.family(web):
            web[0].start()
            print(f"Serving the site at {address}. Ctrl-C stops this process alone.", flush=True)
            children.keep_alive(web)


def _require_labs_that_load() -> None:
    for slug, folder in folders.installed().items():
        try:
            loader.load(folder)
        except LabError as error:
            raise UserError(f"The lab {slug} in {folder} does not load:\n{error}") from None


@contextlib.contextmanager
def _sole_user_of(folder: Path) -> Iterator[TextIO]:
    with (folder / data_folder.LOCK).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"Brrrlab is already running from {folder}. Stop it, or choose another with --data."
            ) from None
        lock.truncate(0)
        try:
            yield lock
        finally:
            lock.truncate(0)


@contextlib.contextmanager
def _saying_that_the_worker_loads(folder: Path, with_worker: bool) -> Iterator[None]:
    sign = folder / data_folder.WORKER_IS_LOADING
    sign.unlink(missing_ok=True)  # A site that was killed may have left it.
    if with_worker:
        sign.touch()
    try:
        yield
    finally:
        sign.unlink(missing_ok=True)


def _brokers(private: Path, lock: TextIO) -> list[Child]:
    """Settles the broker's URL, and returns the server to start for it, if any."""
    if environment.broker_url():
        return []
    server = shutil.which("redis-server")
    url = f"redis+socket://{private}/redis.sock" if server else f"{broker.FILESYSTEM}{private}"
    os.environ["BRRRLAB_BROKER_URL"] = url
    print(url, file=lock, flush=True)  # For `brrrlab doctor` and manage.py.
    if not server:
        print("There is no redis-server here, so jobs will pass through files.", flush=True)
        return []
    flags = ["--port", "0", "--unixsocket", f"{private}/redis.sock", "--unixsocketperm", "700"]
    flags += ["--save", "", "--dir", str(private), "--logfile", f"{private}/redis.log"]
    return [Child("broker", [server, *flags])]


def _start(brokers: list[Child], workers: list[Child], results: Child, web: list[Child]) -> datetime:
    """Returns a time after which only this start's workers can have been heard from."""
    for server in brokers:
        server.start()
    broker.wait_for(environment.broker_url())
    for worker in workers:
        print("Starting.", flush=True)
        worker.start()
    site.connect(patience_s=10)
    started_at = timezone.now()
    call_command("collectstatic", verbosity=0, interactive=False, clear=True)
    # Nobody uses a new site before its link is printed, so its web processes can load while it is migrated.
    early = web if site.is_missing() else []
    for child in early:
        child.start()
    call_command("migrate", verbosity=0, interactive=False)
    for child in (results, *web):
        if child not in early:
            child.start()
    return started_at


def _wait_for_worker(workers: list[Child], results: Child, started_at: datetime) -> None:
    from webapp.runs.models import Worker

    deadline = time.monotonic() + (WORKER_WAIT_S if workers else 0)
    while not Worker.listed().filter(heard_at__gt=started_at).exists() and time.monotonic() < deadline:
        for child in (*workers, results):
            if not child.running:
                raise UserError(f"The {child.name} could not start. Its message above says why.")
        time.sleep(0.1)


def _print_link(address: str) -> None:
    from django.conf import settings

    from webapp.audit import recorded_links

    link = (settings.SITE_URL or address) + recorded_links.for_the_owner()
    print(f"\nOpen this link to sign in. It works once:\n\n    {link}\n", flush=True)


def _announce(folder: Path) -> None:
    from webapp.runs.models import Worker

    devices = sorted({worker.device.label for worker in Worker.alive()})
    print(f"Measuring on {', '.join(devices) or 'nothing yet: no worker has reported'}.")
    if Worker.alive().exclude(starting="").exists():
        print("It is measuring its own limits, which takes up to a minute. Runs wait until it is done.")
    kept_in = folder if connection.vendor == "sqlite" else "PostgreSQL"
    print(f"Your work is kept in {kept_in}. Ctrl-C stops everything.", flush=True)
    connection.close()
