"""Reads a runner's events, which are checked and bounded because nothing that it sends is trusted."""

from collections.abc import Iterator

from labs import protocol
from labs.protocol import Event, Finished
from worker.ipc.channel import Garbled
from worker.runners.forks import Runner
from worker.runners.stopping import Stopped

MAX_EVENTS = 2000
MAX_EVENT_BYTES = 48 * 2**20
"""For all of a job's events together, which the site will store."""


def until_finished(runner: Runner) -> Iterator[Event]:
    received_bytes = 0
    for _ in range(MAX_EVENTS):
        message = runner.receive()
        if (received_bytes := received_bytes + len(message)) > MAX_EVENT_BYTES:
            break
        storable = message.replace(rb"\u0000", rb"\ufffd")  # PostgreSQL refuses a null character.
        event = protocol.EVENT.validate_json(storable)
        if not isinstance(event, Finished):
            yield event
        elif event.state == "done":
            return
        else:
            raise Stopped.reported_in(event)
    raise Garbled
