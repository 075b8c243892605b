"""Measures one of a lab's experiments."""

from collections.abc import Iterator

from brrrlab.core.errors import UserError
from labs.format.parsing import loader
from labs.protocol import Event, ExperimentJob
from worker.handlers.base import JobContext, run_in_runner
from worker.pool import cold_points
from worker.runners.stopping import Stopped


def handle(job: ExperimentJob, context: JobContext) -> Iterator[Event]:
    launcher = context.launcher
    # Any other lab's code must stay out of the shared cache, and compiles as it is measured.
    cold = launcher.cold_points(job) if context.trusted else []
    yield from launcher.compilers.compile(cold, context.cancelled)
    if launcher.compilers.are_running:
        launcher.compilers.make_room(cold_points.needed_bytes(job, launcher.device))
    try:
        if context.reuse and context.trusted and launcher.may_reuse(job):
            yield from launcher.residents.run(job, context.cancelled)
        else:
            yield from run_in_runner(launcher, job, context.trusted, show_output=_has_ranks(job))
    except Stopped as stopped:
        if not stopped.at_limit:
            raise
        advice = "Ask for less: a smaller size, or fewer points."
        raise Stopped(f"{stopped} {advice}", cause=stopped.cause) from None
    for point in cold:
        point.mark()


def _has_ranks(job: ExperimentJob) -> bool:
    """Their log is printed."""
    try:
        return loader.remembered(job.slug, job.files).experiments[job.experiment].ranks is not None
    except (UserError, KeyError):  # The runner fails in the same way, and says why.
        return False


HANDLERS = {ExperimentJob: handle}
