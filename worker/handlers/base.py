"""What every handler is given, and the usual way to do a job: in one new runner.

A handler yields the events between Started and Finished. It fails its job by raising `Stopped`.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from labs.protocol import Event, Judged, Logged, Measured, Missed, Phase, Printed, Produced, Reported
from worker.ipc.channel import Garbled
from worker.ipc.messages import Task
from worker.launcher import Launcher
from worker.runners.events import until_finished
from worker.runners.stopping import Stopped

RUNNERS_MAY_SEND = (Phase, Measured, Missed, Judged, Reported, Logged, Produced)
"""Never a grade: a runner may be running anybody's code."""


@dataclass(frozen=True)
class JobContext:
    launcher: Launcher
    cancelled: Callable[[], bool]
    trusted: bool
    """Whether the lab's own code may run unconfined. Submitted code is confined either way."""
    local: Path | None
    """The file that a workload should be run from, unconfined. Only a command sets it, never the site."""
    reuse: bool
    """Whether the resident runners may do the job."""


def run_in_runner(
    launcher: Launcher, task: Task, trusted: bool, show_output: bool = False
) -> Iterator[Event]:
    """Starts a runner for the task, and passes on its events. With `show_output`, also what it printed."""
    if not trusted:
        yield from launcher.prepare_sandbox(task.model_dump_json())
    failure = None
    with launcher.start(task, trusted) as runner:
        try:
            for event in until_finished(runner):
                if not isinstance(event, RUNNERS_MAY_SEND):
                    raise Garbled
                yield event
        except (Stopped, Garbled, ValidationError) as error:
            failure = error  # What it printed matters most when it failed.
        if show_output and (text := runner.printed()):
            yield Printed(text=text)
    if failure:
        raise failure
