"""Stores what workers report. A message may come twice, late, or for a job that is no longer wanted."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from labs import protocol
from labs.protocol import Finished, Graded, Heartbeat, Phase, Started, Ticket
from webapp.runs import queueing, sending
from webapp.runs.models import UNDER_WAY, Event, Execution, State, Worker


def store_heartbeat(beat: Heartbeat) -> None:
    if beat.leaving:
        Worker.objects.filter(name=beat.worker).delete()
        queueing.give_up_or_retry(Execution.objects.filter(worker=beat.worker, state__in=UNDER_WAY))
        return
    fields = {"queue": protocol.device_queue(beat.device), "description": beat.device.model_dump(mode="json")}
    Worker.objects.update_or_create(
        name=beat.worker,
        defaults=fields | {"confinement": beat.sandbox.model_dump(), "heard_at": timezone.now()},
    )
    if beat.working_on and not _wanted(beat.working_on).update(heard_at=timezone.now()):
        sending.tell_to_drop(beat.worker, beat.working_on)


@transaction.atomic
def store_event(worker: str, ticket: Ticket, sequence: int, event: protocol.Event) -> None:
    execution = _wanted(ticket).select_for_update().first()
    if execution is None or execution.worker not in ("", worker):
        if isinstance(event, Started):
            transaction.on_commit(lambda: sending.tell_to_drop(worker, ticket))
        return
    _, new = Event.objects.get_or_create(
        execution=execution,
        attempt=ticket.attempt,
        sequence=sequence,
        defaults={"kind": event.kind, "data": event.model_dump(mode="json")},
    )
    if not new:
        return
    execution.state, execution.worker, execution.heard_at = State.RUNNING, worker, timezone.now()
    if isinstance(event, Phase):
        execution.phase = event.text
    elif isinstance(event, Graded):
        execution.grade = event.status
    elif isinstance(event, Finished):
        if execution.events.filter(attempt=ticket.attempt).count() <= sequence:
            queueing.give_up_or_retry(_wanted(ticket))  # Some events were lost: a result with holes is none.
            return
        execution.state, execution.message, execution.finished_at = event.state, event.message, timezone.now()
    execution.save()


def _wanted(ticket: Ticket) -> QuerySet[Execution]:
    return Execution.objects.filter(pk=ticket.execution, attempt=ticket.attempt, state__in=UNDER_WAY)
