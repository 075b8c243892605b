"""Has a student's submission graded a second time, for its place on a leaderboard."""

import io
import tokenize

from django.db import transaction

from brrrlab.core import hashing
from brrrlab.core.errors import UserError
from labs.format.steps.challenge import Challenge
from labs.protocol import GradeJob
from webapp.accounts.models import User
from webapp.courses import policy
from webapp.leaderboards import timings
from webapp.leaderboards.models import Board, Entry
from webapp.leaderboards.timings import Outcome, Timing
from webapp.lessons.models import SUBMISSION, Answer
from webapp.library import registry
from webapp.runs import choosing, fairness, submitting
from webapp.runs.models import Purpose, State, Worker

MAX_ENTRIES = 3
"""For each student and version of a challenge. With no limit, small edits would buy ever more timings."""
FINAL = {Outcome.TIMED, Outcome.FAILED}
"""After these, the same code is not graded again on that kind of device."""


def candidates(board: Board, user: User) -> dict[Answer, float]:
    """Their submissions that may be entered, newest first, each with the time of its first grading."""
    passed = Answer.objects.filter(
        user=user,
        slug=board.assignment.slug,
        step=board.step,
        kind=SUBMISSION,
        sitting="",  # An exam's grades may not be out.
        run__execution__state=State.DONE,
        run__execution__grade="passed",
        # After that, the solution may be on the lab's page.
        created_at__lte=policy.for_student(user, board.assignment).due_at,
    )
    answers = list(passed.select_related("run").order_by("-created_at"))
    versions = timings.present_versions(board, {answer.lab_version_id for answer in answers})
    grades = timings.grades_of([answer.run for answer in answers if answer.run])
    found = {}
    for answer in answers:
        graded = grades.get(answer.run.execution_id) if answer.run else None
        if graded and graded.time_s and answer.lab_version_id in versions:  # The interpreter gives no time.
            found[answer] = graded.time_s
    return found


def still_to_enter(board: Board, step: Challenge, user: User, own: list[Timing]) -> dict[Answer, float]:
    """The candidates, less those whose code has had its second grading where it would now go."""
    found = candidates(board, user)
    worker = choosing.choose_grader(step, user) if own else None
    if worker is None:
        return found
    return {each: found[each] for each in found if not _outcomes(own, _digest(each.value), worker) & FINAL}


def _outcomes(own: list[Timing], digest: str, worker: Worker) -> set[Outcome]:
    same_code = [timing for timing in own if timing.entry.code_digest == digest]
    return {timing.outcome for timing in same_code if timing.run.execution.queue == worker.queue}


def entries_left(own: list[Timing]) -> int:
    return max(0, MAX_ENTRIES - sum(timing.is_spent for timing in own))


@transaction.atomic
def enter(board: Board, step: Challenge, user: User, answer_id: str) -> None:
    user.lock()
    answer = next((each for each in candidates(board, user) if str(each.pk) == answer_id), None)
    if answer is None:
        raise UserError("Choose a submission of yours that passed, was timed, and was handed in on time.")
    worker = _worker(step, user)
    digest = _digest(answer.value)
    own = [timing for timing in timings.on(board) if timing.run.user_id == user.pk]
    same = _outcomes(own, digest, worker)
    if Outcome.WAITING in same:  # A second click.
        return
    if same & FINAL:
        raise UserError("This code has had its second grading on this kind of device, and gets only one.")
    if not entries_left(own):
        raise UserError(f"You have used your {MAX_ENTRIES} entries for this challenge.")
    if any(each.outcome == Outcome.WAITING for each in timings.read(Entry.objects.filter(run__user=user))):
        raise UserError("Another entry of yours is still to be timed. Wait for that one.")
    fairness.require_device_time(user)  # Unlike handing in work, this can wait.

    version = board.assignment.version
    lab = registry.version_by_id(version.pk)
    job = GradeJob(slug=lab.slug, files=lab.files, challenge=step.id, source=answer.value)
    run = submitting.submit(user, worker, job, version, step.id, shareable=False, purpose=Purpose.RANKING)
    board.entries.create(run=run, code_digest=digest)


def _digest(source: str) -> str:
    """Comments, blank lines and spacing make no new code."""
    tokens: list[object] = []
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type not in (tokenize.COMMENT, tokenize.NL):
            tokens.append([tokenize.tok_name[token.type], token.string.strip()])
    return hashing.digest(tokens)


def _worker(step: Challenge, user: User) -> Worker:
    worker = choosing.choose_grader(step, user)
    if reason := why_not_timed(step, worker):
        raise UserError(reason)
    assert worker
    return worker


def why_not_timed(step: Challenge, grader: Worker | None) -> str:
    if grader and step.is_interpreted_on(grader.device):
        return "This challenge is timed only on a GPU, and the site has none."
    return choosing.why_not_gradable(step, grader)
