"""Which labs somebody can open, and which version of each they get."""

from datetime import datetime
from typing import TypeVar

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.utils import dateformat, timezone

from brrrlab.core.errors import UserError
from labs.format.faults import LabError
from labs.format.parsing import loader
from labs.format.schema import Lab, Step
from webapp.accounts.models import User
from webapp.courses import policy
from webapp.courses.models import Assignment, Role
from webapp.lessons.state import LearnerState
from webapp.library import registry
from webapp.library.models import DRAFT

S = TypeVar("S", bound=Step)


class Closed(UserError, PermissionDenied):
    """A page's script is given the message, and any other request the page that says "locked"."""


def state_in(user: User | None, slug: str, at: datetime | None = None) -> LearnerState:
    """Raises `Closed` unless they may work on the lab at that time, by default now."""
    state = state_even_if_closed(user, slug, at)
    if state.why_closed:
        raise Closed(state.why_closed)
    return state


def state_even_if_closed(user: User | None, slug: str, at: datetime | None = None) -> LearnerState:
    assignments = policy.assignments_on(user, slug)
    state = LearnerState(_lab(user, slug, assignments), user, assignments, at=at)
    if state.exam:  # Another of their classes may have set another version since.
        state.lab = registry.get_version(slug, state.exam.assignment.version.digest)
    return state


def step_in(
    user: User | None, slug: str, step_id: str, kind: type[S], at: datetime | None = None
) -> tuple[LearnerState, S]:
    """Where they stand in a lab, and its step of this id, or a 404 if that is not of this kind."""
    state = state_in(user, slug, at)
    for step in state.lab.all(kind):
        if step.id == step_id:
            if state.leaves_out(step):
                raise Closed("This step is not part of the exam.")
            return state, step
    raise Http404


def lab_for(user: User | None, slug: str) -> Lab:
    return state_in(user, slug).lab


def _lab(user: User | None, slug: str, assignments: list[Assignment]) -> Lab:
    """A student gets their assignment's version, so that a new one never changes work in progress."""
    if user is None:
        return registry.lab_or_404(slug)
    if assigned := sorted(
        (each for each in assignments if each.slug == slug), key=lambda each: each.opens_at
    ):
        if opened := [each for each in assigned if each.opens_at <= timezone.now()]:
            return registry.get_version(slug, opened[-1].version.digest)
        when = dateformat.format(assigned[0].opens_at.astimezone(assigned[0].course.zone), "j F, H:i T")
        raise PermissionDenied(f"This lab is set in {assigned[0].course}, and opens on {when}.")
    if slug in registry.installed_labs() and not registry.is_instructors(slug):
        return registry.installed_labs()[slug]
    if draft := slug.startswith(DRAFT) and user.labs.filter(slug=slug.removeprefix(DRAFT)).first():
        try:
            return loader.parse(slug, draft.files)
        except LabError as error:
            raise PermissionDenied(f"The draft does not load. {error}") from None
    if user.labs.filter(slug=slug).exists() and (published := registry.published(slug)):
        return published
    staffed = user.memberships.filter(active=True).exclude(role=Role.STUDENT).values("course")
    if assignment := Assignment.objects.filter(slug=slug, course__in=staffed).order_by("due_at", "pk").last():
        return registry.version_by_id(assignment.version_id)
    return registry.lab_or_404(slug)


def assignable(user: User) -> dict[str, Lab]:
    """Their own published labs, and the site's."""
    published = (registry.published(slug) for slug in user.labs.values_list("slug", flat=True))
    own = {lab.slug: lab for lab in published if lab}
    return own | {slug: lab for slug, lab in registry.installed_labs().items() if slug not in own}
