"""Forks the ranks, runs one function in each, and gathers their results and logs.

A fork cannot use CUDA, or even autograd, if its parent has used a GPU. So ranks are only forked from a new
runner that has called `stay_on_the_cpu` before anything else.
"""

import contextlib
import os
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NoReturn

import torch
import torch.distributed as dist

from brrrlab.core.errors import UserError
from brrrlab.engine import failures
from labs.format.ranks import MAX_RANKS
from worker.ipc.ranks import Collective
from worker.measuring.ranks import group
from worker.measuring.ranks.hub import Hub
from worker.measuring.ranks.link import Link
from worker.measuring.ranks.messages import Request

Program = Callable[[Link], list[bytes]]


@dataclass
class Outcome:
    """Both are by rank."""

    results: list[list[bytes]]
    logs: list[list[Collective]]


def stay_on_the_cpu() -> None:
    """Hides any GPU from this process and its forks. CUDA reads the variable when it is first used."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # The fork server may have fixed this count, for a card that is cut into slices.
    torch.cuda._device_count_nvml = lambda: 0
    torch.set_num_threads(1)  # A fork hangs if it uses a pool of threads that its parent had started.


def run(
    ranks: object, program: Program, own_files: Collection[str], private: Sequence[socket.socket]
) -> Outcome:
    """Raises a RankFault if a rank fails, or the ranks disagree. They get none of the `private` sockets."""
    if not (isinstance(ranks, int) and 1 <= ranks <= MAX_RANKS):
        raise UserError(f"There can be from 1 to {MAX_RANKS} ranks, not {ranks}.")
    if not dist.is_available():
        raise UserError("This worker's PyTorch was built without torch.distributed.")
    if torch.cuda.is_initialized():
        raise UserError("Ranks cannot start in a process that has used the GPU.")
    sys.stdout.flush()  # Or each rank would print it again.
    held, watched = socket.socketpair()
    connections: list[socket.socket] = []
    pids = []
    try:
        for rank in range(ranks):
            ours, theirs = socket.socketpair()
            connections.append(ours)
            if (pid := os.fork()) == 0:
                for each in (held, *connections, *private):
                    each.close()
                _be_a_rank(Link(theirs, own_files), rank, ranks, program, own_files, watched)
            pids.append(pid)
            theirs.close()
        hub = Hub(connections)
        hub.serve()
        return Outcome([hub.results[rank] for rank in range(ranks)], hub.logs)
    finally:
        held.close()
        for pid in pids:
            os.waitpid(pid, 0)
        for each in (watched, *connections):
            each.close()


def _be_a_rank(
    link: Link, rank: int, ranks: int, program: Program, own_files: Collection[str], lifeline: socket.socket
) -> NoReturn:
    try:
        # After a fork, PyTorch replaces its pool of threads when it is next asked for, with no lock. In 2.11,
        # autograd's threads then race to do it, and abort the process. This call does it before they start.
        torch.set_num_threads(1)
        threading.Thread(target=_end_with, args=[lifeline], daemon=True).start()
        # Whole lines, at once: ranks share the output, and one may be ended before it has returned.
        sys.stdout = open(1, "w", buffering=1, encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
        if rank > 0:  # It is enough that one rank says which calls PyTorch has renamed.
            warnings.simplefilter("ignore", FutureWarning)
        try:
            group.join(link, rank, ranks)
            request, parts = Request(do="done"), program(link)
        except BaseException as error:
            message = failures.explain(error, own_files)[:3000]
            request, parts = Request(do="failed", error=message, at_limit=failures.is_limit(error)), []
        sys.stdout.flush()
        link.tell(request, parts)
    finally:
        os._exit(0)


def _end_with(lifeline: socket.socket) -> None:
    """A confined runner may not signal its forks. Each ends itself when the runner lets go of this socket."""
    with contextlib.suppress(OSError):
        lifeline.recv(1)
    os._exit(0)
