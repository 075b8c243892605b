"""A challenge's log: each graded submission, with its time and the notes that were sent with it."""

from collections.abc import Mapping
from typing import Any

from brrrlab.core.errors import UserError
from labs.format.schema import Lab
from labs.format.steps.challenge import Challenge
from webapp.lessons.models import SUBMISSION, Answer
from webapp.results import climb

NOTE_LABELS = {"changed": "What I changed", "expected": "What I expect, and why"}
"""By the field of `Answer` that holds the note."""
MAX_NOTE_LENGTH = 500
MOST_ROWS = 100


def read_notes(posted: Mapping[str, Any]) -> dict[str, str]:
    notes = {}
    for name, label in NOTE_LABELS.items():
        # A browser counts a line break as one character, and sends it as two.
        text = posted.get(name, "").replace("\r\n", "\n").strip()
        if len(text) > MAX_NOTE_LENGTH:
            raise UserError(f"“{label}” is too long: the limit is {MAX_NOTE_LENGTH} characters.")
        if "\0" in text:
            raise UserError(f"“{label}” holds a null character. Type it again.")
        notes[name] = text
    return notes


def form_context(answers: list[Answer]) -> dict[str, Any]:
    """For the template lessons/attempt_notes.html."""
    return {"labels": NOTE_LABELS, "longest": MAX_NOTE_LENGTH, "submissions": len(answers)}


def context(answers: list[Answer]) -> dict[str, Any] | None:
    """For the template lessons/attempt_log.html. `answers` are those to one challenge, oldest first."""
    # Every submission has a number, so that one which is graded late shifts none that an account has cited.
    by_run = {}
    for number, answer in enumerate(answers, 1):
        if answer.run and answer.run.is_graded:
            by_run[answer.run] = {"number": number, "answer": answer}
    if not by_run:
        return None
    log = climb.bars(list(by_run), MOST_ROWS)
    rows = log["rows"]
    for row in rows:
        row.update(by_run[row["run"]])
    devices = {row["run"].execution.device_label for row in rows}
    return log | {
        "left_out": len(by_run) - len(rows),
        "has_speed_ups": any(row.get("speed_up") for row in rows),
        "ungraded": len(answers) - len(by_run),
        "only_device": devices.pop() if len(devices) == 1 else "",
    }


def beside(written: Answer, lab: Lab) -> list[tuple[str, dict[str, Any] | None]]:
    """For whoever marks a written answer: the title of each challenge that has a log, and its writer's."""
    own = Answer.objects.filter(user=written.user_id, slug=written.slug, sitting=written.sitting)
    submissions = own.filter(kind=SUBMISSION).select_related("run__execution").defer("run__execution__job")
    logs = []
    for step in lab.all(Challenge):
        if step.log:
            logs.append((step.title or step.id, context(list(submissions.filter(step=step.id)))))
    return logs
