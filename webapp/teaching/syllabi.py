"""The ready-made syllabi: which built-in labs each sets, and when. docs/teaching.md lists them too."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

MORNING = time(9)
END_OF_DAY = time(23, 59)


@dataclass(frozen=True)
class Slot:
    """One lab's place in a syllabus. Days count from the start date, which is day 0."""

    slug: str
    first_day: int = 0
    last_day: int = 0
    opens: time = MORNING

    def opens_at(self, start: date, zone: ZoneInfo) -> datetime:
        return _moment(start + timedelta(days=self.first_day), self.opens, zone)

    def due_at(self, start: date, zone: ZoneInfo) -> datetime:
        return _moment(start + timedelta(days=self.last_day), END_OF_DAY, zone)


@dataclass(frozen=True)
class Syllabus:
    title: str
    summary: str
    slots: list[Slot]
    """Each lab comes after those that it builds on."""


def _moment(day: date, clock: time, zone: ZoneInfo) -> datetime:
    """Days are added before the zone is applied, so that the time of day survives a change of the clocks."""
    return datetime.combine(day, clock, zone).astimezone(UTC)


def _weekly(*weeks: list[str]) -> list[Slot]:
    slots = []
    for week, slugs in enumerate(weeks):
        for slug in slugs:
            slots.append(Slot(slug, first_day=7 * week, last_day=7 * week + 6))
    return slots


SYLLABI = {
    # Everything is due at the end of the day, so that nobody is late for being slower than the room.
    "workshop": Syllabus(
        "A day's workshop",
        "From timing a call to reading a roofline, between 09:00 and 17:30.",
        [
            Slot("timing", opens=time(9, 0)),
            Slot("gpu", opens=time(10, 25)),
            Slot("memory", opens=time(11, 50)),
            Slot("intensity", opens=time(14, 0)),
            Slot("tensor-cores", opens=time(15, 10)),
            Slot("roofline", opens=time(16, 30)),
        ],
    ),
    "four-weeks": Syllabus(
        "Four weeks",
        "The workshop's labs, and then how to make a training step faster.",
        _weekly(
            ["timing", "gpu", "memory"],
            ["intensity", "tensor-cores", "roofline"],
            ["fusion", "recompute"],
            ["overhead", "utilisation", "training"],
        ),
    ),
    "term": Syllabus(
        "A term",
        "Every built-in lab in fifteen weeks, on to kernels, language models at scale and a final project.",
        _weekly(
            ["timing", "gpu"],
            ["memory", "intensity"],
            ["tensor-cores", "roofline"],
            ["fusion", "recompute"],
            ["overhead", "utilisation"],
            ["profiling", "training"],
            ["data"],
            ["triton"],
            ["cuda"],
            ["matmul", "flash"],
            ["attention", "inference"],
            ["communication", "parallel"],
            ["serving"],
            ["kernels", "mysteries"],
            ["project"],
        ),
    ),
}
