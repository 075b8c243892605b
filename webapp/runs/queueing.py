"""Jobs wait in the database. This releases them to Celery, one for each free worker, and finds lost ones."""

from collections import Counter
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from webapp.runs import sending
from webapp.runs.models import SILENCE, UNDER_WAY, Execution, State, Worker
from webapp.runs.submitting import NO_WORKER

MAX_ATTEMPTS = 2
LOST = (
    "The worker stopped answering during this run. Run it again; if that fails too, check the worker's log."
)


@transaction.atomic
def dispatch() -> None:
    free = Counter(Worker.alive().select_for_update().values_list("queue", flat=True))
    free.subtract(Execution.objects.filter(state__in=UNDER_WAY).values_list("queue", flat=True))
    for queue, slots in (+free).items():
        for execution in waiting().filter(queue=queue).select_for_update()[:slots]:
            execution.state, execution.worker, execution.heard_at = State.RELEASED, "", timezone.now()
            execution.attempt += 1
            execution.save()
            transaction.on_commit(partial(sending.release, execution))


def waiting() -> QuerySet[Execution]:
    return Execution.objects.filter(state=State.WAITING).order_by("turn_at")


def sweep() -> None:
    """Safe to call from anywhere, at any time."""
    now = timezone.now()
    give_up_or_retry(Execution.objects.filter(state__in=UNDER_WAY, heard_at__lt=now - SILENCE))
    stranded = waiting().filter(heard_at__lt=now - SILENCE).exclude(queue__in=Worker.alive().values("queue"))
    stranded.update(state=State.FAILED, message=NO_WORKER, finished_at=now)
    Worker.objects.filter(heard_at__lt=now - timedelta(days=7)).delete()


def give_up_or_retry(lost: QuerySet[Execution]) -> None:
    now = timezone.now()
    lost.filter(attempt__gte=MAX_ATTEMPTS).update(state=State.FAILED, message=LOST, finished_at=now)
    lost.filter(attempt__lt=MAX_ATTEMPTS).update(state=State.WAITING, phase="", heard_at=now)
