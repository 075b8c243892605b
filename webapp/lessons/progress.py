"""Which steps of each lab a learner has finished."""

from collections import defaultdict
from dataclasses import dataclass

from labs import schema
from labs.schema import Lab, Step
from webapp.accounts.models import User
from webapp.lessons.models import Answer
from webapp.runs.models import Run, State


@dataclass(frozen=True)
class Progress:
    lab: Lab
    finished: set[str]

    @property
    def tasks(self) -> list[Step]:
        return [step for step in self.lab.steps if not isinstance(step, schema.Claim | schema.Explain)]

    @property
    def done(self) -> int:
        return sum(step.id in self.finished for step in self.tasks)

    @property
    def next_step(self) -> Step | None:
        return next((step for step in self.tasks if step.id not in self.finished), None)


def of(user: User | None, labs: list[Lab]) -> list[Progress]:
    finished = defaultdict(set)
    if user:
        slugs = [lab.slug for lab in labs]
        answers = Answer.objects.filter(user=user, slug__in=slugs).exclude(correct=False)
        runs = Run.objects.filter(user=user, slug__in=slugs, cancelled_at=None, execution__state=State.DONE)
        for rows in (answers, runs):
            for slug, step in rows.order_by().values_list("slug", "step").distinct():
                finished[slug].add(step)
    return [Progress(lab, finished[lab.slug]) for lab in labs]
