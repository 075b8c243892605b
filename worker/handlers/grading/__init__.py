"""Grades a submission: correctness first, then speed against the solution on the same device.

Three processes take part. The contestant runs the submitted code, confined. The judge, which the contestant
cannot reach, runs the solution and the reference. The referee, in the supervisor, passes seeds to both,
keeps the only clock that counts, and decides. On a GPU, a fourth gives a second opinion on Triton code.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext

from labs.format.parsing import loader
from labs.format.steps import challenge as challenges
from labs.protocol import Event, Graded, GradeJob, Phase, Printed, TrialJob, workload
from worker.disturbance import Disturbed
from worker.handlers.base import JobContext
from worker.handlers.grading import ranks
from worker.handlers.grading.base import JudgeFailed, as_contestant, as_judge, start_judge
from worker.handlers.grading.second_opinion import SecondOpinion
from worker.handlers.grading.takes import Grader
from worker.handlers.grading.untimed import TrialReferee
from worker.runners.stopping import Stopped


def handle(job: GradeJob, context: JobContext) -> Iterator[Event]:
    launcher = context.launcher
    lab = loader.remembered(job.slug, job.files)
    challenge = challenges.find(lab, job.challenge)
    files = challenges.files(lab, challenge)
    device = launcher.device
    if reason := challenge.why_not_on(device) or device.why_it_cannot_grade or launcher.sandbox.refusal:
        yield Graded(status="unavailable", message=reason)
        return
    if error := workload.syntax_error(job.source):
        yield Graded(status="error", message=error)
        return
    if challenge.ranks:
        yield from ranks.grade(job, challenge, files, context)
        return

    interpreted = challenge.is_interpreted_on(device)
    # The interpreter compiles nothing, so it need not wait for the compiler to be set up.
    yield from launcher.prepare_sandbox(
        "" if interpreted else job.source + ("" if context.trusted else files.solution)
    )
    starter = files.starter if challenge.speed_up else ""
    judging = as_judge(
        challenge, files, starter=starter, traces_task=job.traces_task, interpreted=interpreted
    )
    playing = as_contestant(files, job.source, interpreted=interpreted)
    grader = Grader(
        challenge,
        launcher.device,
        launcher.machine,
        start_judge=lambda: start_judge(judging, context),
        start_contestant=lambda: launcher.start(playing, trusted=False),
    )
    try:
        with _second_opinion(job, challenge, files, context) as grader.second_opinion:
            graded = yield from grader.grade()
    except Disturbed as cause:
        raise Disturbed(f"This could not be graded fairly, through no fault of yours. {cause}") from None
    except JudgeFailed as cause:
        raise Stopped(f"This could not be graded, through no fault of yours. {cause}", ours=True) from None
    if grader.printed:
        yield Printed(text=grader.printed)
    yield graded


def handle_trial(job: TrialJob, context: JobContext) -> Iterator[Event]:
    launcher, device = context.launcher, context.launcher.device
    lab = loader.remembered(job.slug, job.files)
    challenge = challenges.find(lab, job.challenge)
    files = challenges.files(lab, challenge)
    if (
        reason := challenge.why_not_on(device)
        or device.why_it_cannot_grade
        or workload.syntax_error(job.source)
    ):
        raise Stopped(reason)
    if challenge.ranks:
        yield from ranks.try_out(job, challenge, files, context)
        return

    interpreted = challenge.is_interpreted_on(device)
    yield from launcher.prepare_sandbox("" if interpreted else job.source)
    yield Phase(text="Running your code on a small input")
    playing = as_contestant(files, job.source, interpreted=interpreted, draws=True)
    with (
        start_judge(as_judge(challenge, files), context) as judge,
        launcher.start(playing, trusted=False) as contestant,
        _second_opinion(job, challenge, files, context) as second_opinion,
    ):
        try:
            referee = TrialReferee(challenge, device, judge, contestant, second_opinion=second_opinion)
            tried = referee.conduct_trial()
        except JudgeFailed as cause:
            raise Stopped(f"This could not be tried, through no fault of yours. {cause}", ours=True) from None
        printed = contestant.printed()
    if printed:
        yield Printed(text=printed)
    yield tried


def _second_opinion(
    job: GradeJob | TrialJob, challenge: challenges.Challenge, files: challenges.Files, context: JobContext
) -> AbstractContextManager[SecondOpinion | None]:
    launcher = context.launcher
    if launcher.device.kind != "cuda" or not challenge.suits_the_interpreter_of(launcher.device):
        return nullcontext()
    return closing(SecondOpinion(launcher, challenge, files, job.source, draws=isinstance(job, TrialJob)))


HANDLERS = {GradeJob: handle, TrialJob: handle_trial}
