"""One person's data: exporting it, and erasing it."""

from collections.abc import Collection
from typing import Any

from axes.utils import reset
from django.db import transaction

from webapp.accounts.models import User
from webapp.editor.models import Draft
from webapp.lessons.models import Answer, Hint
from webapp.runs.models import Execution, Run

FORMAT = 1


def export(user: User, slugs: Collection[str] | None = None) -> dict[str, Any]:
    """Everything of theirs, or only their work on some labs."""
    only: dict[str, Any] = {"user": user} | ({} if slugs is None else {"slug__in": slugs})
    answered = ["slug", "step", "kind", "typed", "correct", "run__execution__grade", "created_at"]
    ran = ["slug", "step", "created_at", "execution__state", "execution__device_label"]
    data = {
        "format": FORMAT,
        "username": user.username,
        "answers": list(Answer.objects.filter(**only).values(*answered)),
        "hints": list(Hint.objects.filter(**only).values("slug", "step", "number", "created_at")),
        "runs": list(Run.objects.filter(**only).values(*ran, "execution__job__source")),
    }
    if slugs is None:
        data["drafts"] = list(Draft.objects.filter(user=user).values("key", "source"))
        known = ["course__title", "role", "given", "family", "email", "username", "student_id", "section"]
        data["courses"] = list(user.memberships.values(*known))
    return data


def why_not_erasable(user: User) -> str:
    if user.labs.exists() or user.memberships.filter(role="instructor").exists():
        return f"{user} has written labs or teaches a course, and others depend on those."
    return ""


@transaction.atomic
def erase(user: User) -> None:
    executions = list(Run.objects.filter(user=user).values_list("execution", flat=True))
    Answer.objects.filter(user=user).delete()
    reset(username=user.username)
    user.delete()
    Execution.objects.filter(pk__in=executions, runs=None).delete()
