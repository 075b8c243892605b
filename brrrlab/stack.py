"""`brrrlab up`: the whole product on one machine."""

import contextlib
import errno
import fcntl
import ipaddress
import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import django
import redis
from django.core.management import call_command
from django.utils import timezone

from brrrlab import broker, children, lifetime
from brrrlab.children import Child
from labs import folders, loader
from labs.faults import LabError
from webapp import data_folder
from worker import settings as worker_settings

WORKER_WAIT_S = 180


def run(host: str, port: int, data: Path | None, device: str | None) -> None:
    settings = worker_settings.load(device=device)
    os.environ.update(BRRRLAB_DEVICE=settings.device, BRRRLAB_CACHE=str(settings.cache))
    os.environ["BRRRLAB_LAB_FOLDERS"] = os.pathsep.join(map(str, folders.extra()))
    for slug, lab_folder in folders.installed().items():
        try:
            loader.load(lab_folder)
        except LabError as error:
            raise ValueError(f"The lab {slug} in {lab_folder} does not load:\n{error}") from None
    if data:
        os.environ["BRRRLAB_DATA"] = str(data)
    folder = data_folder.locate()
    os.environ.update(BRRRLAB_DATA=str(folder), DJANGO_SETTINGS_MODULE="webapp.settings")
    for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop_signal, signal.default_int_handler)
    lifetime.adopt_orphans()

    with (
        contextlib.suppress(KeyboardInterrupt),
        _listen(host, port) as listener,
        _sole_user_of(folder),
        tempfile.TemporaryDirectory(prefix="brrrlab-") as private,
    ):
        address = _address(host, listener)
        brokers = _brokers(Path(private))
        python = [sys.executable, "-m"]
        web = [*python, "uvicorn", "webapp.asgi:application", f"--fd={listener.fileno()}", "--lifespan=off"]
        web += ["--log-level=warning", "--timeout-graceful-shutdown=1"]
        worker = Child("worker", [*python, "brrrlab", "worker"])
        results = Child("results process", [*python, "django", "results"])
        site = Child("web server", web, pass_fds=[listener.fileno()])
        try:
            _start(brokers, worker, results)
            site.start()
            _announce(address, folder)
            while True:
                time.sleep(1)
                for child in (*brokers, results, worker, site):
                    child.revive()
        finally:
            for stop_signal in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(stop_signal, signal.SIG_IGN)
            children.stop([site, worker])
            children.stop([results])
            children.stop(brokers)
            lifetime.kill_descendants()


def _listen(host: str, port: int) -> socket.socket:
    """Bound first of all, so that a port in use is reported at once."""
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ValueError(
                f"Port {port} is already in use. Stop what uses it, or choose another with --port."
            ) from None
        raise ValueError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Check --host and --port."
        ) from None


@contextlib.contextmanager
def _sole_user_of(folder: Path) -> Iterator[None]:
    with (folder / "up.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ValueError(
                f"Brrrlab is already running from {folder}. Stop it, or choose another with --data."
            ) from None
        yield


def _address(host: str, listener: socket.socket) -> str:
    """The site's address, which Django is also told to answer to."""
    bound, port = listener.getsockname()[:2]
    everywhere = ipaddress.ip_address(bound).is_unspecified
    name = "localhost" if everywhere else f"[{host}]" if ":" in host else host
    os.environ.setdefault("BRRRLAB_ALLOWED_HOSTS", "*" if everywhere else name)
    return f"http://{name}:{port}"


def _brokers(private: Path) -> list[Child]:
    """Settles the broker's URL, and returns the server to start for it, if any."""
    if os.environ.get("BRRRLAB_BROKER_URL") or os.environ.get("REDIS_URL"):
        return []
    if not (server := shutil.which("redis-server")):
        print("There is no redis-server here, so jobs will pass through files.", flush=True)
        os.environ["BRRRLAB_BROKER_URL"] = f"{broker.FILESYSTEM}{private}"
        return []
    os.environ["BRRRLAB_BROKER_URL"] = f"redis+socket://{private}/redis.sock"
    flags = ["--port", "0", "--unixsocket", f"{private}/redis.sock", "--unixsocketperm", "700"]
    flags += ["--save", "", "--dir", str(private), "--logfile", f"{private}/redis.log"]
    return [Child("broker", [server, *flags])]


def _start(brokers: list[Child], worker: Child, results: Child) -> None:
    for server in brokers:
        server.start()
    _wait_for_broker(os.environ.get("BRRRLAB_BROKER_URL") or os.environ["REDIS_URL"])
    print("Starting. The first time, measuring the device's limits takes up to a minute.", flush=True)
    worker.start()
    django.setup()
    started_at = timezone.now()
    call_command("migrate", verbosity=0, interactive=False)
    call_command("collectstatic", verbosity=0, interactive=False, clear=True)
    results.start()

    from webapp.runs.models import Worker

    deadline = time.monotonic() + WORKER_WAIT_S
    while not Worker.objects.filter(heard_at__gt=started_at).exists() and time.monotonic() < deadline:
        for child in (worker, results):
            if not child.running:
                raise ValueError(f"The {child.name} could not start. Its message above says why.")
        time.sleep(0.1)


def _wait_for_broker(url: str) -> None:
    if url.startswith(broker.FILESYSTEM):
        return
    deadline = time.monotonic() + 5
    while True:
        try:
            with redis.Redis.from_url(
                url.replace("redis+socket:", "unix:"), socket_connect_timeout=2
            ) as client:
                client.ping()
            return
        except redis.RedisError as error:
            if time.monotonic() > deadline:
                raise ValueError(f"Redis does not answer ({error}). Check REDIS_URL, or unset it.") from None
            time.sleep(0.05)


def _announce(address: str, folder: Path) -> None:
    from django.db import connection

    from webapp.accounts import links
    from webapp.runs.models import Worker

    devices = sorted({worker.device.label for worker in Worker.alive()})
    link = address + links.issue(links.owner())
    connection.close()
    print(f"\nOpen this link to sign in. It works once:\n\n    {link}\n")
    print(f"Measuring on {', '.join(devices) or 'nothing yet: the worker is still starting'}.")
    print(f"Your work is kept in {folder}. Ctrl-C stops everything.", flush=True)
