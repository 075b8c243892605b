"""The keeper: forks a runner, holds it and its descendants to their limits, and cleans up after them."""

import contextlib
import os
import select
import shutil
import signal
import socket
import sys
import time
import traceback

import psutil

from brrrlab import lifetime
from labs.quantities import show
from worker.runner.orders import Ending, Watch

LOOK_EVERY_S = 0.1


def keep(watch: Watch, status_fd: int, channel_fd: int, output_fd: int) -> None:
    """The supervisor stops the job by closing the status socket, which also happens if it dies."""
    lifetime.adopt_orphans()
    runner = os.fork()
    if runner == 0:
        _become_runner(watch, channel_fd, output_fd)
    os.close(channel_fd)
    os.close(output_fd)
    status = socket.socket(fileno=status_fd)
    try:
        ending = _watch(watch, runner, status)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(runner, signal.SIGKILL)
        lifetime.kill_descendants()
        shutil.rmtree(watch.scratch, ignore_errors=True)
    with contextlib.suppress(OSError):
        status.send(ending.model_dump_json().encode())


def _become_runner(watch: Watch, channel_fd: int, output_fd: int) -> None:
    exit_code = 1
    try:
        from worker.runner import job

        os.setsid()
        lifetime.die_with_parent()
        os.dup2(output_fd, 1)
        os.dup2(output_fd, 2)
        for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - {0, 1, 2, channel_fd}:  # noqa: PTH208
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/self/fd/{descriptor}").startswith(("socket:", "pipe:")):  # noqa: PTH115
                    os.close(descriptor)
        os.chdir(watch.scratch)
        job.serve(socket.socket(fileno=channel_fd), watch.scratch)
        exit_code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
        os._exit(exit_code)


def _watch(watch: Watch, runner: int, status: socket.socket) -> Ending:
    limits = watch.limits
    deadline = time.monotonic() + limits.wall_s
    while not select.select([status], [], [], LOOK_EVERY_S)[0]:
        pid, wait_status = os.waitpid(runner, os.WNOHANG)
        if pid:
            return Ending(exit_code=os.waitstatus_to_exitcode(wait_status))
        if time.monotonic() > deadline:
            return Ending(limit=f"It was stopped at the time limit of {limits.wall_s:g} s.")
        if sum(map(_resident_bytes, psutil.Process().children(recursive=True))) > limits.memory_bytes:
            return Ending(limit=f"It was stopped at the memory limit of {show(limits.memory_bytes, 'GiB')}.")
    return Ending()


def _resident_bytes(process: psutil.Process) -> int:
    """Resident memory is watched because a limit on address space breaks CUDA."""
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
