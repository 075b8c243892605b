"""The site's own Celery worker: it stores results, releases jobs and sweeps. Run with `manage.py results`."""

import logging
import threading
import time
from typing import Any

from django.db import close_old_connections

from brrrlab import broker
from labs import protocol
from webapp.runs import queueing, sending, storing

SWEEP_EVERY_S = 3
log = logging.getLogger(__name__)


def serve() -> None:
    app = sending.app()
    app.task(name=protocol.DISPATCH_TASK)(queueing.dispatch)
    app.task(name=protocol.HEARTBEAT_TASK)(_heartbeat)
    app.task(name=protocol.EVENT_TASK)(_event)
    threading.Thread(target=_sweep_for_ever, daemon=True).start()
    broker.serve(app, protocol.RESULTS_QUEUE, "results")


def _heartbeat(beat: dict[str, Any]) -> None:
    storing.store_heartbeat(protocol.Heartbeat.model_validate(beat))


def _event(worker: str, ticket: dict[str, Any], sequence: int, data: dict[str, Any]) -> None:
    event = protocol.EVENT.validate_python(data)
    storing.store_event(worker, protocol.Ticket.model_validate(ticket), sequence, event)
    if isinstance(event, protocol.Finished):
        queueing.dispatch()


def _sweep_for_ever() -> None:
    while True:
        time.sleep(SWEEP_EVERY_S)
        try:
            queueing.sweep()
            queueing.dispatch()
        except Exception:
            log.exception("The sweep failed, and will be tried again.")
            close_old_connections()
