"""What a learner can do: ask for a run, take a recording as one, and cancel."""

from collections.abc import Collection
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from labs import folders, protocol
from labs.schema import Challenge
from webapp.accounts.models import User
from webapp.library.models import LabVersion
from webapp.library.shelf import Recorded
from webapp.runs import sending
from webapp.runs.models import ACTIVE, Event, Execution, Run, State, Worker

NO_WORKER = (
    "No worker is running, so nothing can be measured. "
    "Whoever hosts this site can start one with `brrrlab up` or `brrrlab worker`."
)
GIVE_WAY = timedelta(seconds=60)
"""Each run that a learner already has under way puts their next one this much further back."""


def choose_worker(kinds: Collection[str] = ()) -> Worker | None:
    """A live worker with one of these kinds of device if there is one, and a GPU before a CPU."""
    workers = Worker.alive()
    return max(workers, key=lambda w: (w.device.kind in kinds, w.device.kind == "cuda"), default=None)


def worker_for_code() -> Worker:
    worker = choose_worker()
    if worker is None or worker.sandbox.refusal:
        raise ValueError(worker.sandbox.refusal if worker else NO_WORKER)
    return worker


def why_not_gradable(step: Challenge, worker: Worker | None) -> str:
    if worker is None:
        return NO_WORKER
    return step.why_not_on(worker.device) or worker.sandbox.refusal


@transaction.atomic
def submit(
    user: User, worker: Worker, job: protocol.Job, version: LabVersion | None, step: str, shareable: bool
) -> Run:
    User.objects.select_for_update().get(pk=user.pk)
    data = job.model_dump(mode="json", exclude={"files"})
    key = folders.digest({"job": data, "lab": version and version.digest, "queue": worker.queue})
    own = Run.objects.filter(user=user, cancelled_at=None, execution__state__in=ACTIVE)
    if pressed_twice := own.filter(execution__key=key).first():
        return pressed_twice
    if (under_way := own.count()) >= settings.ACTIVE_RUNS_PER_LEARNER:
        raise ValueError(
            f"You have {under_way} runs under way, which is the limit. Wait for one, or cancel it."
        )
    identical = Execution.objects.select_for_update().filter(key=key, state__in=ACTIVE)
    execution = (identical.first() if shareable else None) or Execution.objects.create(
        lab_version=version,
        job=data,
        key=key,
        queue=worker.queue,
        device_label=worker.device.label,
        turn_at=timezone.now() + under_way * GIVE_WAY,
    )
    transaction.on_commit(sending.ask_for_dispatch)
    return Run.objects.create(user=user, execution=execution, slug=version.slug if version else "", step=step)


@transaction.atomic
def adopt(user: User, version: LabVersion, name: str, recorded: Recorded, step: str = "") -> Run:
    """The recording is copied, so that answers marked against it outlive the next `lab record`."""
    result = recorded.result
    key = folders.digest({"lab": version.digest, "recorded": result.model_dump(mode="json")})
    execution = Execution.objects.filter(key=key).first()
    if execution is None:
        job: dict[str, Any] = {"kind": "experiment", "slug": version.slug, "experiment": name}
        execution = Execution.objects.create(
            lab_version=version,
            job=job | {"params": result.params},
            key=key,
            state=State.DONE,
            device_label=result.device.label,
            recorded_on=recorded.recorded_on,
            finished_at=timezone.now(),
        )
        Event.objects.bulk_create(
            Event(
                execution=execution,
                attempt=0,
                sequence=index,
                kind=event.kind,
                data=event.model_dump(mode="json"),
            )
            for index, event in enumerate(protocol.replay(result))
        )
    run, _ = Run.objects.update_or_create(
        user=user,
        execution=execution,
        slug=version.slug,
        step=step or name,
        defaults={"created_at": timezone.now()},
    )
    return run


@transaction.atomic
def cancel(run: Run) -> None:
    """Detach one run. Its execution stops only if nobody else is waiting for it."""
    execution = Execution.objects.select_for_update().get(pk=run.execution_id)
    if execution.state not in ACTIVE:
        return
    Run.objects.filter(pk=run.pk, cancelled_at=None).update(cancelled_at=timezone.now())
    if execution.runs.filter(cancelled_at=None).exists():
        return
    execution.state, execution.finished_at = State.CANCELLED, timezone.now()
    execution.save()
    if execution.worker:
        transaction.on_commit(lambda: sending.tell_to_drop(execution.worker, execution.ticket))
    transaction.on_commit(sending.ask_for_dispatch)
