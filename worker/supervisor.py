"""Runs jobs, one at a time. It hands each to its kind's handler, and alone says how it ended."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from brrrlab.core import discovery
from labs.protocol import Event, ExperimentJob, Finished, Job, Missed, Started
from worker.disturbance import Disturbed
from worker.handlers.base import JobContext
from worker.ipc.channel import Garbled
from worker.launcher import Launcher
from worker.runners.stopping import Cancelled, Stopped

HandlerTable = dict[type[Job], Callable[[Any, JobContext], Iterator[Event]]]


def _find_handlers() -> HandlerTable:
    handlers: HandlerTable = {}
    for module in discovery.import_modules_of("worker.handlers"):
        handlers.update(getattr(module, "HANDLERS", {}))
    return handlers


HANDLERS = _find_handlers()


class Supervisor(Launcher):
    def run(
        self,
        job: Job,
        cancelled: Callable[[], bool] = lambda: False,
        trusted: bool = True,
        local: Path | None = None,
        reuse: bool = False,
    ) -> Iterator[Event]:
        """The job's events: always Started first and Finished last, whatever the runner does.

        `JobContext` describes the other arguments.
        """
        yield Started(device=self.device)
        context = JobContext(self, cancelled, trusted, local, reuse)
        failure = ""
        if job.needs_device and not (trusted and isinstance(job, ExperimentJob)):
            self.compilers.dismiss()  # Nothing says how much of the device's memory it will want.
        try:
            with self._cancelled_by(cancelled):
                for event in HANDLERS[type(job)](job, context):
                    if isinstance(event, Missed) and event.gap.failed:
                        failure = failure or event.gap.reason
                    yield event
        except Cancelled:
            yield Finished(state="cancelled")
        except Stopped as stopped:
            yield Finished(state="failed", message=str(stopped), at_limit=stopped.at_limit)
        except Disturbed as disturbance:
            yield Finished(state="failed", message=str(disturbance), disturbed=True)
        except (Garbled, ValidationError):
            yield Finished(state="failed", message="The process sent something that is not a result.")
        else:
            yield Finished(state="failed" if failure else "done", message=failure)
