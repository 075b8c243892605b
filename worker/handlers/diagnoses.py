"""Diagnoses somebody's code for a challenge, confined as a submission is. No reference runs."""

from collections.abc import Iterator

from labs.format.parsing import loader
from labs.format.steps import challenge as challenges
from labs.protocol import DiagnosisJob, Event, Finished, workload
from worker.handlers.base import JobContext, run_in_runner
from worker.handlers.grading.base import ANSWER, as_contestant, as_judge
from worker.ipc.grading import GradingCommand, Sizes
from worker.ipc.messages import DiagnoseTask, PlayTask
from worker.runners.stopping import Stopped


def handle(job: DiagnosisJob, context: JobContext) -> Iterator[Event]:
    lab = loader.remembered(job.slug, job.files)
    challenge = challenges.find(lab, job.challenge)
    files = challenges.files(lab, challenge)
    if reason := challenge.why_not_on(context.launcher.device) or workload.syntax_error(job.source):
        raise Stopped(reason)
    playing = as_contestant(files, job.source)
    task = DiagnoseTask(
        playing=playing, sizes=_timed_sizes(as_judge(challenge, files), context), calls=challenge.calls
    )
    yield from run_in_runner(context.launcher, task, trusted=False, show_output=True)


def _timed_sizes(judging: PlayTask, context: JobContext) -> Sizes:
    """They come from the private part of task.py, so a judge is asked, in a process of its own."""
    with context.launcher.start(judging, context.trusted) as judge:
        judge.send(GradingCommand(do="plan").model_dump_json().encode())
        plan = ANSWER.validate_json(judge.receive())
    if isinstance(plan, Finished):
        raise Stopped(f"This could not be diagnosed, through no fault of yours. {plan.message}", ours=True)
    return plan.timed


HANDLERS = {DiagnosisJob: handle}
