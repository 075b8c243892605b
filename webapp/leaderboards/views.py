from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from brrrlab.core.errors import UserError
from labs.format.steps.challenge import Challenge
from webapp.courses.models import Course, Member, Role
from webapp.leaderboards import boards, entering, names, timings
from webapp.leaderboards.models import MAX_NAME_LENGTH, Alias, Board
from webapp.lessons.steps.base import title as step_title
from webapp.runs import choosing
from webapp.runs.models import Worker
from webapp.teaching.views.access import at_least, roles_of


@at_least(Role.STUDENT)
def index(request: HttpRequest, me: Member) -> HttpResponse:
    """A post chooses a name."""
    if request.method != "POST":
        return _page(request, me)
    _require_student(me)
    typed = request.POST.get("name", "")
    try:
        if not boards.visible_to(me):
            raise UserError("No leaderboard is open to you now.")
        names.choose(me, typed)
    except UserError as error:
        return _page(request, me, error, typed=typed)
    return redirect("leaderboard", me.course_id)


@at_least(Role.STUDENT)
@require_POST
def leave(request: HttpRequest, me: Member) -> HttpResponse:
    _require_student(me)
    names.leave(me)
    return redirect("leaderboard", me.course_id)


@at_least(Role.STUDENT)
@require_POST
def enter(request: HttpRequest, me: Member, board_id: int) -> HttpResponse:
    _require_student(me)
    assert me.user
    shown = {board.pk: (board, step) for board, step in boards.visible_to(me).items()}
    try:
        if board_id not in shown:
            raise UserError("That leaderboard is not open to you now.")
        if not names.of(me):
            raise UserError("Choose a name first.")
        entering.enter(*shown[board_id], me.user, request.POST.get("submission", ""))
    except UserError as error:
        return _page(request, me, error)
    return redirect(f"{reverse('leaderboard', args=[me.course_id])}#board-{board_id}")


@at_least(Role.ASSISTANT)
@require_POST
def remove_name(request: HttpRequest, me: Member, alias_id: int) -> HttpResponse:
    try:
        names.remove(me, alias_id, request.POST.get("name", ""))
    except UserError as error:
        return _page(request, me, error)
    return redirect("leaderboard", me.course_id)


@at_least(Role.INSTRUCTOR)
@require_POST
def switch(request: HttpRequest, me: Member, assignment_id: int, step_id: str) -> HttpResponse:
    try:
        boards.switch(me, assignment_id, step_id, is_on=request.POST.get("do") == "on")
    except UserError as error:
        return _page(request, me, error)
    return redirect("leaderboard", me.course_id)


def _require_student(me: Member) -> None:
    if me.role != Role.STUDENT:
        raise PermissionDenied("Only students take part in a leaderboard.")


def _page(request: HttpRequest, me: Member, error: UserError | None = None, typed: str = "") -> HttpResponse:
    aliases = list(Alias.taking_part(me.course).order_by("key"))
    shown = boards.visible_to(me)
    context = roles_of(me) | {
        "error": error,
        "in_exam": boards.is_sitting_an_exam(me),
        "boards": [_board(board, step, me, aliases) for board, step in shown.items()],
        "max_entries": entering.MAX_ENTRIES,
    }
    if me.role == Role.STUDENT:
        own = names.of(me)
        context["own_alias"] = own
        context["typed"] = typed or (own.name if own else "")
        context["longest_name"] = MAX_NAME_LENGTH
        context["removed"] = me.aliases.filter(user=me.user, removed=True).order_by("pk").last()
    else:
        context["aliases"] = aliases
    if me.role == Role.INSTRUCTOR:
        context["switches"] = _switches(me.course)
    return render(request, "leaderboards/index.html", context, status=400 if error else 200)


def _switches(course: Course) -> list[dict[str, Any]]:
    """Those that no worker can time come last. They can be switched on, since one may be added."""
    switched_on = set(Board.switched_on(course).values_list("assignment", "step"))
    workers = list(Worker.objects.order_by("queue"))
    rows = []
    for assignment, step in boards.possible(course):
        grader = choosing.choose_grader(step, None, workers)
        rows.append(
            {
                "assignment": assignment,
                "step_id": step.id,
                "title": step_title(step),
                "is_on": (assignment.pk, step.id) in switched_on,
                "is_untimed": bool(grader and entering.why_not_timed(step, grader)),
            }
        )
    return sorted(rows, key=lambda row: bool(row["is_untimed"]))


def _board(board: Board, step: Challenge, me: Member, aliases: list[Alias]) -> dict[str, Any]:
    found = timings.on(board)
    shown = {"board": board, "title": step_title(step), "tables": timings.tables(found, aliases)}
    if me.role != Role.STUDENT:
        return shown
    assert me.user
    own = [timing for timing in found if timing.run.user_id == me.user_id]
    return shown | {
        "latest": own[-1] if own else None,
        "entries_left": entering.entries_left(own),
        "candidates": list(entering.still_to_enter(board, step, me.user, own).items()),
    }
