"""The supervisor's side of the fork server and of the runners forked from it."""

import contextlib
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Self

from brrrlab.core.quantities import show
from worker.ipc import channel
from worker.ipc.messages import PAUSE, PAUSED, RENEW, RESUME, Ending, Limits, Watch
from worker.runners.environment import environment
from worker.runners.stopping import Cancelled, Cause, Stopped
from worker.settings import Settings

START_LIMIT_S = 300
WATCHDOG_PATIENCE_S = 15
MAX_MESSAGE_BYTES = 64 * 2**20
SHOWN_OUTPUT_BYTES = 16 * 2**10


class ForkServer:
    """Starts the fork server when it is first needed, and again if it has died."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._process: subprocess.Popen[bytes] | None = None
        self._starting = threading.Lock()

    def fork(self, limits: Limits, cancelled: Callable[[], bool]) -> "Runner":
        with self._starting:
            if self._process is None or self._process.poll() is not None:
                self._start()
        pairs = [socket.socketpair() for _ in range(3)]
        watch = Watch(limits=limits, scratch=Path(tempfile.mkdtemp(prefix="brrrlab-job-")).resolve())
        socket.send_fds(
            self._requests, [watch.model_dump_json().encode()], [far.fileno() for _, far in pairs]
        )
        for _, far in pairs:
            far.close()
        return Runner(pairs[0][0], pairs[1][0], pairs[2][0], watch, cancelled)

    def close(self) -> None:
        if self._process:
            self._requests.close()
            self._process.kill()
            self._process.wait()
            self._process = None

    def _start(self) -> None:
        self.close()
        (self.settings.compiled / "tmp").mkdir(parents=True, exist_ok=True)
        self._requests, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with far:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "worker.process.fork_server", str(far.fileno()), self.settings.device],
                env=environment(self.settings),
                cwd=Path(__file__).parents[2],
                pass_fds=[far.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )
        if not (select.select([self._requests], [], [], START_LIMIT_S)[0] and self._requests.recv(16)):
            self.close()
            raise Stopped("PyTorch did not load on the worker. The worker's log has the reason.", ours=True)


class Runner:
    """One forked runner. Leaving the `with` block ends it and everything that it started."""

    def __init__(
        self,
        status: socket.socket,
        messages: socket.socket,
        output: socket.socket,
        watch: Watch,
        cancelled: Callable[[], bool],
    ) -> None:
        self._status, self._messages, self._output = status, messages, output
        self._open = [messages, output]
        self._inbox = channel.Inbox(MAX_MESSAGE_BYTES)
        self.cancelled = cancelled
        self._limits = watch.limits
        self._outbox = bytearray()
        self._printed = bytearray()
        self._printed_bytes = 0
        self._ending = Ending()
        messages.setblocking(False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        with contextlib.suppress(OSError):
            self._read_ending()  # The device is free once the watchdog has gone.
        for connection in (self._status, self._messages, self._output):
            connection.close()
        self._open.clear()

    def stop(self) -> None:
        """Has it ended, and does not wait for that. It must still be closed."""
        with contextlib.suppress(OSError):
            self._status.shutdown(socket.SHUT_WR)

    @property
    def has_ended(self) -> bool:
        return bool(select.select([self._status], [], [], 0)[0])

    @property
    def peak_share_of_memory_limit(self) -> float:
        """The most memory that the watchdog saw it hold. Known once it has ended."""
        return self._ending.peak_memory_bytes / self._limits.memory_bytes

    def send(self, payload: bytes) -> None:
        """Queued, and written while we wait in `receive`: a runner that does not read cannot block us."""
        self._outbox += channel.frame(payload)
        self._write()

    def receive(self) -> bytes:
        give_up_at = time.monotonic() + self._limits.wall_s + WATCHDOG_PATIENCE_S
        while (message := self._inbox.take()) is None:
            if self.cancelled():
                raise Cancelled
            if self._printed_bytes > self._limits.output_bytes:
                limit = show(self._limits.output_bytes, "KiB")
                raise Stopped(f"It was stopped for printing more than {limit}.", at_limit=True)
            if time.monotonic() > give_up_at:
                raise Stopped("The runner stopped answering.", ours=True)
            self._exchange_bytes(wait_s=0.1)
        return message

    def poll(self) -> bytes | None:
        """The next message of a trusted runner, if it has come."""
        if (message := self._inbox.take()) is not None:
            return message
        self._exchange_bytes(wait_s=0)
        return self._inbox.take()

    def _exchange_bytes(self, wait_s: float) -> None:
        writing = [self._messages] if self._outbox else []
        ready, writable, _ = select.select([*self._open, self._status], writing, [], wait_s)
        if writable:
            self._write()
        if ready == [self._status]:
            raise self._why_stopped()
        for connection in set(ready) - {self._status}:
            self._read(connection)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Freezes the runner and its children, and its time limit with them."""
        self.freeze()
        yield
        self._tell_watchdog(RESUME)

    def freeze(self) -> None:
        """Returns once it is frozen, so that nothing measured from here on can be its doing."""
        self._tell_watchdog(PAUSE)
        # Anything but PAUSED is the start of the watchdog's last words, which are left for `receive`.
        with contextlib.suppress(ConnectionError):
            if not select.select([self._status], [], [], WATCHDOG_PATIENCE_S)[0]:
                raise Stopped("The runner stopped answering.", ours=True)
            if self._status.recv(1, socket.MSG_PEEK) == PAUSED:
                self._status.recv(1)

    def renew(self, cancelled: Callable[[], bool]) -> None:
        """Thaws a frozen runner for another job."""
        self.cancelled = cancelled
        self._tell_watchdog(RENEW)

    def printed(self) -> str:
        for _ in range(8):
            if self._output in self._open and select.select([self._output], [], [], 0)[0]:
                self._read(self._output)
        more = "\n[The rest is left out.]" if self._printed_bytes > len(self._printed) else ""
        return self._printed.decode(errors="replace").replace("\0", "") + more

    def _tell_watchdog(self, order: bytes) -> None:
        with contextlib.suppress(OSError):  # `receive` says why it is gone.
            self._status.send(order)

    def _write(self) -> None:
        try:
            del self._outbox[: self._messages.send(self._outbox)]
        except BlockingIOError:
            pass
        except ConnectionError:  # `receive` says why the runner is gone.
            self._outbox.clear()

    def _read(self, connection: socket.socket) -> None:
        try:
            chunk = connection.recv(2**18)
        except ConnectionError:
            chunk = b""
        if not chunk:
            self._open.remove(connection)
        elif connection is self._messages:
            self._inbox.feed(chunk)
        else:
            self._printed += chunk[: SHOWN_OUTPUT_BYTES - len(self._printed)]
            self._printed_bytes += len(chunk)

    def _read_ending(self) -> None:
        """Reads the watchdog's last words, until it hangs up."""
        self._status.settimeout(WATCHDOG_PATIENCE_S)
        received = b""
        with contextlib.suppress(OSError):
            while chunk := self._status.recv(4096):
                received += chunk
        if report := received.lstrip(PAUSED):
            self._ending = Ending.model_validate_json(report)

    def _why_stopped(self) -> Stopped:
        self._read_ending()
        ending = self._ending
        if ending.exit_code == -signal.SIGXFSZ:
            return Stopped(
                f"It was stopped at the disk limit of {show(self._limits.disk_bytes, 'MiB')}.",
                at_limit=True,
            )
        if ending.limit:
            return Stopped(ending.limit, cause=Cause.TIME_LIMIT if ending.out_of_time else Cause.OTHER_LIMIT)
        if ending.exit_code is None:
            return Stopped("The process was lost before it finished.", ours=True)
        if ending.exit_code < 0:
            return Stopped(f"The process crashed ({signal.strsignal(-ending.exit_code)}) before it finished.")
        return Stopped(f"The process exited with code {ending.exit_code} before it finished.")
