"""Server-sent events. One reader per process polls the database for every open stream together."""

import asyncio
import contextlib
import contextvars
import json
import logging
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from uuid import UUID
from weakref import WeakKeyDictionary

from django.db import connection
from django.db.models import Count, Q

from labs import protocol
from webapp.runs import forecast, presenting, queueing
from webapp.runs.models import Event, Run, State
from webapp.runs.presenting import Message

POLL_S = 0.08
KEEP_ALIVE_S = 10
SWEEP_EVERY_S = 10
log = logging.getLogger(__name__)


@dataclass
class Snapshot:
    statuses: dict[UUID, Message] = field(default_factory=dict)
    events: dict[UUID, list[tuple[int, Message]]] = field(default_factory=dict)
    """By execution, each with its row's id, which is the cursor of a reconnecting browser."""
    attempts: dict[UUID, int] = field(default_factory=dict)
    """Only the latest attempt's events are sent, so that no point comes twice."""


class Reader:
    def __init__(self) -> None:
        self.watched: Counter[UUID] = Counter()
        self.snapshot = Snapshot()
        self.refreshed = asyncio.Event()
        self._task: asyncio.Task[None] | None = None
        self._swept_at = time.monotonic()

    def ensure_running(self) -> None:
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._poll(), context=contextvars.Context())

    async def _poll(self) -> None:
        loop, thread = asyncio.get_running_loop(), ThreadPoolExecutor(1)
        while self.watched:
            try:
                self.snapshot = await loop.run_in_executor(thread, self._read, list(self.watched))
            except Exception:
                log.exception("Could not read runs for live charts.")
                await loop.run_in_executor(thread, _close_connection)
                await asyncio.sleep(1)
            self.refreshed.set()
            self.refreshed = asyncio.Event()
            await asyncio.sleep(POLL_S)
        self.snapshot = Snapshot()
        thread.submit(_close_connection)
        thread.shutdown(wait=False)

    def _read(self, run_ids: list[UUID]) -> Snapshot:
        if time.monotonic() > self._swept_at + SWEEP_EVERY_S:
            self._swept_at = time.monotonic()
            queueing.sweep()  # Were the results process dead, nobody else would end these runs.
        # States are read before events, so that a run seen to be over has had all its events read.
        runs = list(Run.objects.filter(pk__in=run_ids).select_related("execution").defer("execution__job"))
        executions = {run.execution_id for run in runs}
        attached = Run.objects.filter(execution__in=executions, cancelled_at=None).order_by()
        sharing = dict(attached.values_list("execution").annotate(Count("pk")))
        places = forecast.places() if any(run.state == State.WAITING for run in runs) else {}

        attempts, known = {run.execution_id: run.execution.attempt for run in runs}, self.snapshot
        events = {
            key: list(known.events[key]) if known.attempts.get(key) == attempt else []
            for key, attempt in attempts.items()
        }
        sealed = {run.execution_id for run in runs if run.is_sealed}
        by_cursor = defaultdict(list)
        for key, seen in events.items():
            by_cursor[seen[-1][0] if seen else 0].append(key)
        fresh = Q(pk=None)
        for cursor, keys in by_cursor.items():
            fresh |= Q(execution__in=keys, pk__gt=cursor)
        for row in (
            Event.objects.filter(fresh, kind__in=presenting.SHOWN)
            .exclude(execution__in=sealed)
            .order_by("pk")
        ):
            if row.attempt == attempts[row.execution_id]:
                message = presenting.message(protocol.EVENT.validate_python(row.data))
                events[row.execution_id].append((row.pk, message))
        statuses = {
            run.pk: presenting.status(run, sharing=sharing.get(run.execution_id, 1))
            | (places[run.execution_id]._asdict() if run.execution_id in places else {})
            for run in runs
        }
        return Snapshot(statuses, events, attempts)


_readers: WeakKeyDictionary[asyncio.AbstractEventLoop, Reader] = WeakKeyDictionary()


async def stream(executions: dict[UUID, UUID], cursor: int) -> AsyncIterator[str]:
    """Events of these runs (run id to execution id) after `cursor`. Ends when all of the runs have."""
    reader = _readers.setdefault(asyncio.get_running_loop(), Reader())
    reader.watched.update(executions.keys())
    sent: dict[UUID, Message] = {}
    quiet_since = time.monotonic()
    try:
        yield "retry: 1000\n\n"
        while len(sent) < len(executions) or any(status["active"] for status in sent.values()):
            reader.ensure_running()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(reader.refreshed.wait(), KEEP_ALIVE_S)
            snapshot, lines = reader.snapshot, []
            if executions.keys() <= snapshot.statuses.keys():
                news = [
                    (event_id, run, message)
                    for run, execution in executions.items()
                    for event_id, message in snapshot.events[execution]
                    if event_id > cursor and sent.get(run, {}).get("active", True)
                ]
                for cursor, run, message in sorted(news, key=lambda item: item[0]):
                    lines.append(f"id: {cursor}\n{_data(run, message)}")
                changed = {
                    run: snapshot.statuses[run]
                    for run in executions
                    if sent.get(run) != snapshot.statuses[run]
                }
                lines += [_data(run, status) for run, status in changed.items()]
                sent |= changed
            if lines or time.monotonic() > quiet_since + KEEP_ALIVE_S:
                quiet_since = time.monotonic()
                yield "".join(lines) or ": still here\n\n"
    finally:
        reader.watched -= Counter(executions.keys())


def _data(run: UUID, message: Message) -> str:
    return f"data: {json.dumps({'run': str(run), **message})}\n\n"


def _close_connection() -> None:
    connection.close()
