"""The runner: takes one order, does it, and reports events."""

import socket
from collections.abc import Callable
from pathlib import Path

from labs.params import ParamError
from labs.protocol import Event, Finished, Phase, ProbeJob, Started
from worker.engine import calibration, devices, failures
from worker.engine.experiments import Sweep
from worker.runner import channel
from worker.runner.orders import Order


def serve(connection: socket.socket, scratch: Path) -> None:
    def emit(event: Event) -> None:
        channel.send(connection, event.model_dump_json().encode())

    order = Order.model_validate_json(channel.receive(connection))
    try:
        _work(order, scratch, emit)
    except Exception as error:
        message = str(error) if isinstance(error, ParamError) else failures.explain(error)
        emit(Finished(state="failed", message=message))
    else:
        emit(Finished(state="done"))


def _work(order: Order, scratch: Path, emit: Callable[[Event], None]) -> None:
    job, device = order.job, order.device or devices.describe(order.wanted_device)
    devices.prepare(device)
    if isinstance(job, ProbeJob):
        device = calibration.calibrated(
            device, order.cache, job.recalibrate, lambda text: emit(Phase(text=text))
        )
        emit(Started(device=device))
    else:
        for event in Sweep(job, device, scratch).run():
            emit(event)
