"""The long-lived processes that `brrrlab up` looks after."""

import contextlib
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from brrrlab import lifetime

RESTARTS_PER_MINUTE = 3


@dataclass
class Child:
    name: str
    command: list[str]
    pass_fds: Sequence[int] = ()
    started_at: list[float] = field(default_factory=list)
    process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.started_at.append(time.monotonic())
        # A session of its own keeps Ctrl-C from reaching it, so that we can stop things in order.
        self.process = subprocess.Popen(
            self.command,
            cwd=Path(__file__).parents[1],
            pass_fds=self.pass_fds,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,  # Only banners go there. Logs and errors go to stderr.
            start_new_session=True,
            preexec_fn=lifetime.die_with_parent,
        )

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def revive(self) -> None:
        if self.running:
            return
        if sum(when > time.monotonic() - 60 for when in self.started_at) > RESTARTS_PER_MINUTE:
            raise ValueError(f"The {self.name} keeps stopping. Its messages above say why.")
        print(f"The {self.name} stopped. Starting it again.", file=sys.stderr)
        self.start()


def stop(children: Sequence[Child], patience_s: float = 4) -> None:
    """Ask them to end, and wait a little. Whatever is left is for `lifetime.kill_descendants`."""
    processes = [child.process for child in children if child.process]
    for process in processes:
        process.send_signal(signal.SIGTERM)
    deadline = time.monotonic() + patience_s
    for process in processes:
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(max(0, deadline - time.monotonic()))
