"""A code challenge on a lab's page: what it shows, and what a learner can do with it."""

from django.db import transaction
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.urls import path

from brrrlab.core.errors import UserError
from labs.format.steps import challenge
from labs.format.steps.challenge import Challenge
from labs.protocol import DiagnosisJob, GradeJob, TrialJob, workload
from webapp.accounts.access import action
from webapp.accounts.models import User
from webapp.common.http import Arrival, arrival
from webapp.editor import drafts
from webapp.editor.versions import Edit
from webapp.lessons import access, attempt_log, challenge_terms
from webapp.lessons.models import Answer, Hint
from webapp.lessons.state import LearnerState
from webapp.lessons.steps.base import Context, StepKind, inline_markdown, markdown
from webapp.library import registry
from webapp.results import climb, diagnoses, panels, presenting
from webapp.runs import choosing, follow_ups, submitting
from webapp.runs.models import Purpose, Run

LANGUAGES = {"pytorch": "PyTorch", "triton": "Triton", "cuda": "CUDA C++"}
PRACTICE = {"try": Purpose.TRIAL, "diagnose": Purpose.DIAGNOSIS}
"""By the value of the button that was pressed."""


@action
def save_draft(request: HttpRequest, user: User, slug: str, step_id: str) -> HttpResponse:
    state, step = access.step_in(user, slug, step_id, Challenge, arrival(request).at)
    return drafts.autosave(user, state.draft_key(step), request.POST)


@action
def submit(request: HttpRequest, user: User, slug: str, step_id: str) -> HttpResponse:
    state, step = access.step_in(user, slug, step_id, Challenge, arrival(request).at)
    drafts.save(user, state.draft_key(step), Edit.from_post(request.POST))
    typed, arrived = request.POST.get("source", ""), arrival(request)
    if purpose := PRACTICE.get(request.POST.get("do", "")):
        run = _try_out(state, step, user, typed, arrived, purpose)
    else:
        notes = attempt_log.read_notes(request.POST) if step.log else {}
        run = _hand_in(state, step, user, typed, arrived, notes)
    return JsonResponse(panels.source(run))


def _try_out(
    state: LearnerState, step: Challenge, user: User, typed: str, arrived: Arrival, purpose: Purpose
) -> Run:
    """A trial or a diagnosis. Neither is an attempt."""
    if state.exam:
        raise UserError("An exam gives no feedback, so its code cannot be tried.")
    if purpose == Purpose.DIAGNOSIS and not step.diagnosis:
        raise UserError("This challenge offers no diagnosis.")
    lab = state.lab
    kind = DiagnosisJob if purpose == Purpose.DIAGNOSIS else TrialJob
    job = kind(slug=lab.slug, files=lab.files, challenge=step.id, source=workload.tidy(typed))
    worker = state.grader(step)
    if problem := workload.syntax_error(job.source) or choosing.why_not_gradable(step, worker):
        raise UserError(problem)
    if not (worker and worker.is_alive):  # A submission can wait for one. A trial is wanted now.
        raise UserError(choosing.why_no_worker())
    version = registry.version_of(lab)
    return submitting.submit(
        user, worker, job, version, step.id, shareable=False, request_key=arrived.key, purpose=purpose
    )


def _hand_in(
    state: LearnerState, step: Challenge, user: User, typed: str, arrived: Arrival, notes: dict[str, str]
) -> Run:
    lab = state.lab
    job = GradeJob(slug=lab.slug, files=lab.files, challenge=step.id, source=workload.tidy(typed))
    worker = state.grader(step)
    if problem := workload.syntax_error(job.source) or choosing.why_not_gradable(step, worker):
        raise UserError(problem)
    assert worker
    version = registry.version_of(lab)
    with transaction.atomic():
        user.lock()
        if retried := submitting.earlier_try(user, arrived.key):
            return retried
        state = state.afresh()  # Another of their submissions may have just used the last attempt.
        state.require_attempt(state.attempts_used(step))
        run = submitting.submit(
            user,
            worker,
            job,
            version,
            step.id,
            shareable=False,
            request_key=arrived.key,
            purpose=_purpose(state),
        )
        fields = {
            "lab_version": version,
            "slug": lab.slug,
            "step": step.id,
            "sitting": state.sitting,
            "typed": [typed],
            "value": job.source,
            "created_at": arrived.at,
            **notes,
        }
        Answer.objects.get_or_create(user=user, run=run, kind=step.kind, defaults=fields)
        pending = follow_ups.work_changed(user.pk, lab.slug)
    follow_ups.run([pending])
    return run


def _purpose(state: LearnerState) -> Purpose:
    """An exam's run is sealed, since its own page would show the grade."""
    return Purpose.EXAM if state.exam else Purpose.SUBMISSION


@action
def take_hint(request: HttpRequest, user: User, slug: str, step_id: str) -> HttpResponse:
    state, step = access.step_in(user, slug, step_id, Challenge)
    if state.exam:
        raise UserError("An exam gives no hints.")
    key = arrival(request).key
    with transaction.atomic():
        user.lock()
        taken = Hint.objects.filter(user=user, slug=slug, step=step.id)
        if not (key and taken.filter(request_key=key).exists()):
            number = min(taken.count() + 1, len(step.hints))
            taken.get_or_create(
                user=user, slug=slug, step=step.id, number=number, defaults={"request_key": key}
            )
    return JsonResponse({})


class ChallengeKind(StepKind[Challenge]):
    schema = Challenge
    is_task = True
    is_marked = True
    default_points = 4
    urlpatterns = [
        path("submit/<slug:step_id>/", submit, name="submit-code"),
        path("draft/<slug:step_id>/", save_draft, name="challenge-draft"),
        path("hint/<slug:step_id>/", take_hint, name="take-hint"),
    ]

    def points(self, step: Challenge) -> float:
        return sum(step.levels.values()) if step.levels and step.points is None else super().points(step)

    def context(self, state: LearnerState, step: Challenge) -> Context:
        files = challenge.files(state.lab, step)
        worker = state.grader(step)
        unavailable = choosing.why_not_gradable(step, worker) if state.may_answer else ""
        hints = step.hints[: state.hints_taken(step)]
        interpreted = worker is not None and step.is_interpreted_on(worker.device)
        shown: Context = {
            "body": markdown(state, step.body),
            "language": LANGUAGES[step.language],
            "rules": challenge_terms.rules(step, interpreted),
            "interpreted": interpreted,
            "levels": challenge_terms.levels(state, step, interpreted),
            "may_try": not state.exam,
            "may_diagnose": step.diagnosis and not state.exam,
            "notes": attempt_log.form_context(state.answers[step.id]) if step.log else None,
            "modules": list(files.modules.items()),
            "starter": files.starter,
            "editor": drafts.editor_context(state.user, state.draft_key(step), files.starter),
            "rows": min(30, max(12, files.starter.count("\n") + 3)),
            "worker": worker,
            "unavailable": unavailable,
            "open": state.may_answer and not unavailable,
            "hints": [inline_markdown(hint) for hint in hints],
            "hints_left": 0 if state.exam else len(step.hints) - len(hints),
            "solution": files.solution if state.may_see_solution(step) else None,
        }
        answers = state.answers[step.id]
        if state.hides_feedback:
            return shown | {"handed_in": len(answers)}
        shown["attempts"] = len(state.grades(step))
        if step.log:
            shown["log"] = attempt_log.context(answers)
        else:
            shown["climb"] = climb.context([each.run for each in answers if each.run and each.is_attempt])
        if state.read_only:
            graded = [presenting.grading(each.run) | {"answer": each} for each in answers if each.run]
            return shown | {"submissions": graded}
        shown["earlier_ungraded"] = sum(answer.awaits_grade for answer in answers[:-1])
        latest = next(iter(state.runs(step.id, Purpose.SUBMISSION)), None)
        trial = next(iter(state.runs(step.id, Purpose.TRIAL)), None)
        if trial and (latest is None or trial.created_at > latest.created_at):
            shown["trial"] = {"active": panels.source(trial)} if trial.is_active else presenting.trial(trial)
        if diagnosed := next(iter(state.runs(step.id, Purpose.DIAGNOSIS)), None):
            is_outdated = any(run and run.created_at > diagnosed.created_at for run in (latest, trial))
            shown["diagnosis"] = diagnoses.context(diagnosed) | {"is_outdated": is_outdated}
        if latest and latest.is_active:
            shown["active"] = panels.source(latest)
        elif latest:
            shown |= presenting.grading(latest)
        return shown
