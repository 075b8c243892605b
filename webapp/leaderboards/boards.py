"""Which challenges have a leaderboard, and who may see it."""

from django.db import transaction
from django.utils import timezone

from brrrlab.core.errors import UserError
from labs.format.steps.challenge import Challenge
from webapp.audit import log
from webapp.courses.models import Assignment, Course, Mark, Member, Role
from webapp.courses.policy import Policy
from webapp.leaderboards import audit_kinds
from webapp.leaderboards.models import Board
from webapp.lessons.state import LearnerState
from webapp.library import registry
from webapp.teaching.views.access import lock_course


def possible(course: Course) -> list[tuple[Assignment, Challenge]]:
    """The timed challenges of the class's homework."""
    found = []
    for assignment in course.assignments.filter(kind=Assignment.Kind.HOMEWORK):
        for step in registry.version_by_id(assignment.version_id).all(Challenge):
            if step.has_a_time:
                found.append((assignment, step))
    return found


@transaction.atomic
def switch(me: Member, assignment_id: int, step_id: str, is_on: bool) -> None:
    course = lock_course(me)
    if not any((each.pk, step.id) == (assignment_id, step_id) for each, step in possible(course)):
        raise UserError("Only a timed challenge in this class's homework can have a leaderboard.")
    board, _ = Board.objects.get_or_create(assignment_id=assignment_id, step=step_id)
    if board.is_on != is_on:
        board.is_on = is_on
        board.save()
        kind = audit_kinds.SWITCHED_ON if is_on else audit_kinds.SWITCHED_OFF
        log.record(kind, by=me.user, course=course, step=step_id, assignment=board.assignment.title)


def is_sitting_an_exam(me: Member) -> bool:
    """In any class. A classmate's name is free text, and so could carry answers into any exam."""
    started = Mark.objects.filter(member__user=me.user).exclude(sitting="").select_related("assignment")
    return any(Policy.of(mark.assignment, mark, mark.assignment.due_at).is_sitting() for mark in started)


def visible_to(me: Member) -> dict[Board, Challenge]:
    if is_sitting_an_exam(me):
        return {}
    switched_on = {(board.assignment_id, board.step): board for board in Board.switched_on(me.course)}
    found = {}
    for assignment, step in possible(me.course):
        board = switched_on.get((assignment.pk, step.id))
        if board and (me.role != Role.STUDENT or _is_open(assignment, me)):
            board.assignment = assignment  # Or it would be read again.
            found[board] = step
    return found


def _is_open(assignment: Assignment, me: Member) -> bool:
    """Another of their classes may have made an exam of the same lab."""
    state = LearnerState(registry.version_by_id(assignment.version_id), me.user)
    return assignment.opens_at <= timezone.now() and state.exam is None
