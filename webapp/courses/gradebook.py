"""Every student's score on every assignment, and the files that carry them to an LMS."""

import re
from dataclasses import dataclass

from webapp.courses import marks
from webapp.courses.enrolling import Directory
from webapp.courses.marks import Score
from webapp.courses.models import Assignment, Course, Mark, Member
from webapp.rosters import columns, people, tables, writing

IDENTITY = ("family", "given", "email", "username", "student_id", "section")


@dataclass
class Gradebook:
    assignments: list[Assignment]
    rows: dict[Member, list[Score]]


def load(course: Course) -> Gradebook:
    """Three queries, however large the course."""
    assignments = list(course.assignments.all())
    students = list(course.students.select_related("user"))
    places = {each.pk: (index, each.points) for index, each in enumerate(assignments)}
    scores: dict[int, list[Score]] = {student.pk: ["missing"] * len(assignments) for student in students}
    stored = Mark.objects.filter(assignment__course=course)
    for member, assignment, earned, floor, override, excused in stored.values_list(
        "member", "assignment", "earned", "floor", "override", "excused"
    ):
        if member in scores and assignment in places:
            index, points = places[assignment]
            scores[member][index] = marks.score(points, earned, floor, override, excused)
    return Gradebook(assignments, {student: scores[student.pk] for student in students})


def as_rows(book: Gradebook) -> list[list[object]]:
    heads = ["Last name", "First name", "Email", "Username", "Student ID", "Section"]
    rows: list[list[object]] = [[*heads, *(f"{each.title} ({each.points:g})" for each in book.assignments)]]
    for student, scores in book.rows.items():
        words = {"missing": "", "excused": "EX"}
        cells = [words[score] if isinstance(score, str) else score for score in scores]
        rows.append([*(getattr(student, name) for name in IDENTITY), *cells])
    return rows


class LmsFile:
    """An LMS's own export, to be handed back with scores in it and nothing else changed."""

    def __init__(self, raw: bytes, encoding: str | None = None) -> None:
        self.raw, self.roster = raw, people.read(raw, encoding)
        self.table = tables.read(raw, columns.score, encoding)
        at, self.identity = columns.find(self.table.rows, {})
        self.header = self.table.rows[at]
        self.choices = [
            (index, heading)
            for index, heading in enumerate(self.header)
            if index not in self.identity.values()
        ]

    def likely_column(self, assignment: Assignment) -> int | None:
        """The one heading that holds the assignment's title. "Lab 1" is not in "Lab 10"."""
        title = re.compile(rf"(?<!\w){re.escape(assignment.title)}(?!\w)", re.I)
        found = [index for index, heading in self.choices if title.search(heading)]
        return found[0] if len(found) == 1 else None

    def students(self, book: Gradebook) -> dict[int, Member]:
        """By the index of their row."""
        directory = Directory(book.rows)
        matches = (
            (row, directory.matches(each))
            for row, each in zip(self.roster.rows, self.roster.people, strict=True)
        )
        return {row - 1: found[0] for row, found in matches if len(found) == 1}

    def filled(self, book: Gradebook, chosen: dict[int, int], missing_is_zero: bool) -> bytes:
        """`chosen` is each assignment's column, by the assignment's place in the book.

        A cell with no score is left as it is, because a blank can erase a grade. Only Canvas takes `EX`.
        """
        cells: dict[tuple[int, int], float | str] = {}
        for row, student in self.students(book).items():
            for index, column in chosen.items():
                score = book.rows[student][index]
                if not isinstance(score, str):
                    cells[row, column] = score
                elif score == "missing" and missing_is_zero:
                    cells[row, column] = 0
                elif score == "excused" and "lms_id" in self.identity:
                    cells[row, column] = "EX"
        return writing.with_cells(self.raw, self.table, cells)
