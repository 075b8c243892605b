"""The Celery worker: takes jobs for one device, publishes their events, and says that it is alive."""

import contextlib
import logging
import os
import queue
import socket
import threading
import time
import uuid
from collections import deque
from typing import Any

from celery import signals
from celery.worker import state as celery_state
from pydantic import ValidationError

from brrrlab import broker
from labs import folders, protocol
from labs.protocol import CheckJob, Event, ExperimentJob, Finished, GradeJob, Heartbeat, Ticket
from worker import checking
from worker.supervisor import Supervisor

log = logging.getLogger(__name__)


class Service:
    def __init__(self, supervisor: Supervisor, broker_url: str) -> None:
        self.supervisor = supervisor
        self.name = f"{socket.gethostname().partition('.')[0]}-{os.getpid()}-{uuid.uuid4().hex[:6]}"
        self.app = broker.celery_app("brrrlab-worker", broker_url)
        self.working_on: Ticket | None = None
        self.dropped: deque[Ticket] = deque(maxlen=100)
        self.leaving = threading.Event()

        @self.app.task(name=protocol.EXECUTE_TASK)
        def execute(ticket: dict[str, Any], job: dict[str, Any]) -> None:
            self.execute(Ticket.model_validate(ticket), job)

    def serve(self) -> None:
        if refusal := self.supervisor.sandbox.refusal:
            log.warning(refusal)
        if self.supervisor.sandbox.state == "off":
            log.warning("BRRRLAB_UNCONFINED is set: submitted code can do all that this worker's user can.")
        # A thread of its own heartbeats and hears Cancel, because the main one is busy during a job.
        listener = threading.Thread(target=self._stay_in_touch, daemon=True)

        def on_ready(**_: Any) -> None:
            listener.start()

        signals.worker_ready.connect(on_ready, weak=False)
        try:
            broker.serve(self.app, protocol.device_queue(self.supervisor.device), self.name)
        finally:
            self.leaving.set()
            with contextlib.suppress(Exception):
                self._heartbeat()

    def execute(self, ticket: Ticket, raw_job: dict[str, Any]) -> None:
        def shutting_down() -> bool:
            return celery_state.should_stop is not None or celery_state.should_terminate is not None

        def cancelled() -> bool:
            return ticket in self.dropped or shutting_down()

        try:
            job = protocol.JOB.validate_python(raw_job)
        except ValidationError:
            message = (
                "The worker could not read this job. Install the same Brrrlab on the site and the worker."
            )
            return self._publish(ticket, 0, Finished(state="failed", message=message))
        trusted = isinstance(job, ExperimentJob | GradeJob | CheckJob) and is_installed(job)
        self.working_on = ticket
        try:
            if isinstance(job, CheckJob):
                events = checking.run(self.supervisor, job, cancelled, trusted)
            else:
                events = self.supervisor.run(job, cancelled, trusted)
            for sequence, event in enumerate(events):
                if not shutting_down():  # The site will find the job lost, and give it to another worker.
                    self._publish(ticket, sequence, event)
        finally:
            self.working_on = None
        return None

    def _publish(self, ticket: Ticket, sequence: int, event: Event) -> None:
        arguments = [self.name, ticket.model_dump(), sequence, event.model_dump(mode="json")]
        self.app.send_task(protocol.EVENT_TASK, arguments, queue=protocol.RESULTS_QUEUE)

    def _heartbeat(self) -> None:
        beat = Heartbeat(
            worker=self.name,
            device=self.supervisor.device,
            sandbox=self.supervisor.sandbox,
            working_on=self.working_on,
            leaving=self.leaving.is_set(),
        )
        # It expires so that a backlog cannot bring a dead worker back to life.
        self.app.send_task(
            protocol.HEARTBEAT_TASK, [beat.model_dump(mode="json")], queue=protocol.RESULTS_QUEUE, expires=60
        )

    def _stay_in_touch(self) -> None:
        while not self.leaving.is_set():
            try:
                with self.app.connection_for_read() as connection:
                    self._listen(connection.SimpleQueue(protocol.control_queue(self.name), no_ack=True))
            except Exception as error:
                log.warning("Cannot reach the broker (%s). Trying again.", error)
                self.leaving.wait(1)

    def _listen(self, inbox: Any) -> None:
        while not self.leaving.is_set():
            self._heartbeat()
            next_beat = time.monotonic() + protocol.HEARTBEAT_S
            with contextlib.suppress(queue.Empty):
                while (wait_s := next_beat - time.monotonic()) > 0:
                    self.dropped.append(Ticket.model_validate(inbox.get(timeout=wait_s).payload))


def is_installed(job: ExperimentJob | GradeJob | CheckJob) -> bool:
    """Whether the job's code is, to the letter, that of a lab on this worker. Its prose may differ."""

    def code(files: dict[str, str]) -> str:
        return folders.digest(
            {name: text for name, text in files.items() if not name.endswith((".md", ".svg"))}
        )

    return any(code(job.files) == code(folders.read(folder)) for folder in folders.installed().values())
