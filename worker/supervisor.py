"""Runs jobs in runners, one at a time. It checks what they send, and alone decides how a job ended."""

from collections.abc import Callable, Iterator
from typing import Self

from pydantic import ValidationError

from labs.protocol import EVENT, Event, Finished, Job, Missed, Phase, ProbeJob, Started
from labs.results import Device
from worker.runner.channel import Garbled
from worker.runner.forks import Cancelled, Parent, Runner, Stopped
from worker.runner.orders import Limits, Order
from worker.settings import Settings, host_memory_bytes

MAX_EVENTS = 2000


class DeviceError(ValueError):
    pass


class Supervisor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._parent = Parent(settings)
        self._device: Device | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._parent.close()

    @property
    def device(self) -> Device:
        return self._device or self.probe()

    def probe(self, recalibrate: bool = False, on_phase: Callable[[str], object] = str) -> Device:
        """Describe the device, with its ceilings."""
        self._device = None
        try:
            for event in self._events(ProbeJob(recalibrate=recalibrate), None, lambda: False):
                if isinstance(event, Phase):
                    on_phase(event.text)
                elif isinstance(event, Started):
                    self._device = event.device
        except Stopped as stopped:
            raise DeviceError(str(stopped)) from None
        assert self._device
        return self._device

    def run(self, job: Job, cancelled: Callable[[], bool] = lambda: False) -> Iterator[Event]:
        """The job's events: always Started first and Finished last, whatever the runner does."""
        yield Started(device=self.device)
        failure = ""
        try:
            for event in self._events(job, self.device, cancelled):
                if isinstance(event, Started):
                    raise Garbled
                if isinstance(event, Missed) and event.gap.failed:
                    failure = failure or event.gap.reason
                yield event
        except Cancelled:
            yield Finished(state="cancelled")
        except Stopped as stopped:
            cure = " Ask for less: a smaller size, or fewer points." if stopped.at_limit else ""
            yield Finished(state="failed", message=f"{stopped}{cure}")
        except (Garbled, ValidationError):
            yield Finished(state="failed", message="The runner sent something that is not a result.")
        else:
            yield Finished(state="failed" if failure else "done", message=failure)

    def _events(self, job: Job, device: Device | None, cancelled: Callable[[], bool]) -> Iterator[Event]:
        limits = Limits(wall_s=self.settings.lab_time_limit_s, memory_bytes=int(0.8 * host_memory_bytes()))
        order = Order(job=job, device=device, wanted_device=self.settings.device, cache=self.settings.cache)
        with self._parent.fork(limits, cancelled) as runner:
            runner.send(order.model_dump_json().encode())
            yield from _until_finished(runner)


def _until_finished(runner: Runner) -> Iterator[Event]:
    for _ in range(MAX_EVENTS):
        event = EVENT.validate_json(runner.receive())
        if not isinstance(event, Finished):
            yield event
        elif event.state == "done":
            return
        else:
            raise Stopped(event.message)
    raise Garbled
