"""Diagnoses somebody's own code. Each mode gets a new runner, so that none can spoil or delay another."""

from collections.abc import Iterator

from brrrlab.measurement.results import Gap
from labs.protocol import Event, Missed, WorkloadJob, workload
from worker.handlers.base import JobContext, run_in_runner
from worker.ipc.messages import LocalFileTask
from worker.runners.stopping import Stopped


def handle(job: WorkloadJob, context: JobContext) -> Iterator[Event]:
    if error := workload.syntax_error(job.source):
        raise Stopped(error)
    if job.part:
        yield from _do_part(job, context)
        return
    part: WorkloadJob | None = job.first_part()
    while part:
        events = []
        for event in _do_part(part, context):
            events.append(event)
            yield event
        part = part.next_part(events)


def _do_part(job: WorkloadJob, context: JobContext) -> Iterator[Event]:
    assert job.part
    mode = job.part.modes_left[0]
    is_first = not job.part.earlier_points
    # The launcher looks in the task for a need of the compiler, which the other modes must not suggest.
    job = job.model_copy(update={"modes": [mode], "part": job.part.model_copy(update={"modes_left": [mode]})})
    task = LocalFileTask(path=context.local, job=job) if context.local else job
    try:
        yield from run_in_runner(context.launcher, task, trusted=bool(context.local), show_output=is_first)
    except Stopped as stopped:
        if is_first:
            raise
        yield Missed(gap=Gap(variant=mode, params={}, reason=str(stopped), failed=False))


HANDLERS = {WorkloadJob: handle}
