"""Jobs wait in the database. This releases them, one to each free device, and finds lost ones."""

import logging
from datetime import timedelta
from functools import partial

from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from labs import protocol
from webapp.library import shelf
from webapp.runs import sending
from webapp.runs.choosing import NO_WORKER
from webapp.runs.models import SILENCE, UNDER_WAY, Execution, Pause, State, Worker

MAX_ATTEMPTS = 2
PROMPT = timedelta(seconds=3 * protocol.HEARTBEAT_S)
"""A worker that has missed a few heartbeats is given nothing new, though it is not yet taken to be gone."""
GRACE = timedelta(seconds=25)
"""How long jobs wait for a worker to come back, once there is none for them."""
LOST = (
    "The worker stopped answering during this run. Run it again; if that fails too, check the worker's log."
)
AFRESH = {"state": State.WAITING, "phase": "", "grade": "", "message": "", "worker": "", "started_at": None}
log = logging.getLogger(__name__)


@transaction.atomic
def dispatch() -> None:
    """The worker that has gone longest without a job gets the next."""
    now, paused = timezone.now(), Pause.seats()
    workers = list(Worker.alive().order_by("name").select_for_update())  # Also keeps dispatchers apart.
    holders = Execution.objects.filter(state__in=UNDER_WAY).values("worker")
    taken = set(Worker.objects.filter(name__in=holders).values_list("seat", flat=True))
    for worker in sorted(workers, key=lambda each: each.given_at):
        if worker.seat in taken or worker.state(paused) != "ready" or worker.heard_at < now - PROMPT:
            continue
        fitting = waiting().filter(queue=worker.queue)
        if worker.sandbox.refusal and any(w.queue == worker.queue and not w.sandbox.refusal for w in workers):
            fitting = fitting.filter(job__kind="experiment", lab_version__slug__in=shelf.course())
        if execution := fitting.select_for_update(of=["self"]).first():
            execution.state, execution.worker, execution.heard_at = State.RELEASED, worker.name, now
            execution.attempt += 1
            execution.save()
            Worker.objects.filter(pk=worker.pk).update(given_at=now)
            taken.add(worker.seat)
            transaction.on_commit(partial(sending.release, execution))


def waiting() -> QuerySet[Execution]:
    return Execution.objects.filter(state=State.WAITING).order_by("background", "turn_at")


def sweep() -> None:
    """Safe to call from anywhere, at any time."""
    now = timezone.now()
    give_up_or_retry(Execution.objects.filter(state__in=UNDER_WAY, heard_at__lt=now - SILENCE))
    served = Worker.alive().values("queue")
    waiting().filter(queue__in=served, heard_at__lt=now - PROMPT / 2).update(heard_at=now)
    stranded = waiting().filter(heard_at__lt=now - GRACE).exclude(queue__in=served)
    if failed := stranded.update(state=State.FAILED, message=NO_WORKER, finished_at=now):
        log.error("%d waiting job(s) failed, because there is no worker for them.", failed)


def give_up_or_retry(lost: QuerySet[Execution]) -> None:
    """The job itself may be what kills its workers, and so it is not tried for ever."""
    now = timezone.now()
    for key, worker in lost.values_list("pk", "worker"):
        log.warning("Job %s was lost on %s.", key, worker)
        one = lost.filter(pk=key)
        if not one.filter(losses__gte=MAX_ATTEMPTS - 1).update(
            state=State.FAILED, message=LOST, finished_at=now, started_at=None, losses=F("losses") + 1
        ):
            one.update(**AFRESH, heard_at=now, losses=F("losses") + 1)


@transaction.atomic
def requeue(executions: QuerySet[Execution]) -> int:
    """Start them again, in the places that they had. A result that was finished always stands."""
    wanted = executions.filter(state__in=[*UNDER_WAY, State.FAILED])
    for execution in wanted.filter(state__in=UNDER_WAY).defer("job"):
        transaction.on_commit(partial(sending.tell_to_drop, execution.worker, execution.ticket))
    transaction.on_commit(sending.ask_for_dispatch)
    wanted.filter(state=State.FAILED).update(let_down=True)
    return wanted.update(**AFRESH, heard_at=timezone.now(), losses=0, finished_at=None)
