"""Several workers, quotas, the staff's controls, metrics and pruning."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from labs import protocol
from labs.format import folders
from tests.webapp.classes import assign, make_course
from tests.webapp.conftest import Person
from webapp.courses.models import Mark
from webapp.library import registry
from webapp.runs import forecast, pruning, queueing, storing, sweeping
from webapp.runs.models import Event, Execution, Run, Worker

pytestmark = pytest.mark.slow
LONG_AGO = timezone.now() - timedelta(minutes=5)


@pytest.fixture
def staff(db):
    person = Person("staff")
    person.user.is_staff = True
    person.user.save()
    person.do = lambda do, target="": person.post("/queue/act/", {"do": do, "target": target})
    return person


def job(run):
    return Execution.objects.get(pk=run.execution_id)


def took(run, seconds, ago_s=0):
    end = timezone.now() - timedelta(seconds=ago_s)
    Execution.objects.filter(runs=run).update(started_at=end - timedelta(seconds=seconds), finished_at=end)


def test_each_device_gets_one_job_however_many_workers_it_has(ada, heartbeat):
    for name, seat in [("a", "one"), ("b", "one"), ("c", "two")]:
        heartbeat(name, seat=seat)
    runs = [ada.predict().run(n=f"2^{power}") for power in (12, 13, 14)]
    queueing.dispatch()
    queueing.dispatch()
    assert [job(run).worker for run in runs] == ["a", "c", ""]


def test_submitted_code_goes_to_a_worker_that_can_confine_it(ada, heartbeat):
    heartbeat("open", sandbox="broken")
    heartbeat("shut")
    code = Run.objects.get(pk=ada.post("/playground/run/", {"source": "x = 1"}).json()["id"])
    lab = ada.predict().run()
    queueing.dispatch()
    assert (job(code).worker, job(lab).worker) == ("shut", "open")


def test_a_learner_chooses_among_the_devices_present(ada, heartbeat, recorded):
    heartbeat()
    assert "Measure on" not in ada.page()
    other = recorded.result.device.model_copy(update={"name": "Zeta"})
    heartbeat("gpu-2", device=other)
    reply = ada.post(
        "/devices/choose/", {"queue": protocol.device_queue(other), "next": "//example.invalid/"}
    )
    assert reply.url == "/devices/" and "selected>Zeta" in ada.page()
    assert ada.predict().run().execution.device_label == "Zeta"
    heartbeat("gpu-2", device=other, leaving=True)
    assert ada.run().execution.device_label == recorded.result.device.label


def test_a_device_in_trouble_is_withdrawn_and_its_job_goes_elsewhere(ada, staff, heartbeat):
    heartbeat("a")
    run = ada.predict().run()
    queueing.dispatch()
    heartbeat("b")
    heartbeat("a", trouble="It fell off the bus.")
    queueing.dispatch()
    assert job(run).worker == "b" and "Withdrawn" in staff.page("/queue/")
    heartbeat("a")
    assert Worker.alive().count() == 2


def test_a_worker_that_leaves_costs_its_job_nothing(ada, heartbeat):
    for _ in range(3):
        heartbeat()
        run = ada.predict().run()
        queueing.dispatch()
        heartbeat(leaving=True)
    assert (job(run).state, job(run).attempt, job(run).losses) == ("waiting", 3, 0)


def test_the_wait_is_estimated_from_like_jobs(ada, bob, worker, finish):
    took(finish(ada.predict().run()), 14, ago_s=900)
    runs = [ada.run(n="2^12"), bob.predict().run(n="2^13"), bob.run(n="2^14")]
    queueing.dispatch()
    assert [forecast.places()[run.execution_id][:2] for run in runs[1:]] == [(1, 15), (2, 30)]


def test_whoever_has_just_had_the_device_goes_behind(ada, bob, worker, finish):
    took(finish(ada.predict().run()), 40)
    runs = [ada.run(n="2^12"), bob.predict().run(n="2^13")]
    assert list(queueing.waiting()) == [runs[1].execution, runs[0].execution]


def test_the_hourly_quota_spares_submissions_and_shared_runs(ada, bob, worker, finish):
    took(finish(ada.predict().run()), 20 * 60, ago_s=45 * 60)
    assert "again in 15 min" in ada.ask_to_run()["error"]
    assert "id" in ada.post("/labs/fusion/submit/gelu/", {"source": "def solve(x): return x"}).json()
    assert bob.predict().run().execution == ada.run().execution


def test_a_paused_queue_takes_work_and_holds_it(ada, staff, heartbeat):
    heartbeat(seat="one")
    run = ada.predict().run()
    staff.do("pause", "*"), staff.do("pause", "one"), staff.do("resume", "*")
    heartbeat("restarted", seat="one")
    Execution.objects.update(heard_at=LONG_AGO)
    sweeping.sweep(), queueing.dispatch()
    assert "paused" in forecast.places()[run.execution_id].held
    staff.do("resume", "one")
    queueing.dispatch()
    assert job(run).state == "released"


def test_staff_cancel_for_all_who_share_a_job_and_cannot_requeue_a_result(ada, bob, staff, worker, finish):
    done, shared = finish(ada.predict().run()), [ada.run(), bob.predict().run()]
    assert "ada and 1 more" in staff.page("/queue/")
    staff.do("cancel", shared[0].execution_id), staff.do("requeue", done.execution_id)
    assert "staff cancelled" in bob.page(f"/runs/{shared[1].pk}/result.json") and job(done).state == "done"
    assert staff.do("cancel", "nonsense").status_code == staff.do("pause", "nowhere").status_code == 400


def test_a_requeued_job_ignores_its_first_worker(ada, staff, worker, recorded):
    run = ada.predict().run()
    queueing.dispatch()
    first = job(run).ticket
    staff.do("requeue", run.execution_id)
    queueing.dispatch()
    storing.store_event("gpu-1", first, 0, protocol.Finished(state="done"))
    assert (job(run).state, job(run).attempt) == ("released", 2)


def test_a_submission_that_we_lost_is_graded_later_as_on_time(ada, teacher, staff, heartbeat, finish):
    heartbeat()
    assignment = assign(
        make_course(teacher, ada), registry.version_of(registry.installed_labs()["fusion"]), ["gelu"]
    )
    source = (folders.CATALOG / "fusion/challenges/gelu/solution.py").read_text()
    run = Run.objects.get(pk=ada.post("/labs/fusion/submit/gelu/", {"source": source}).json()["id"])
    assignment.due_at = timezone.now()
    assignment.save()
    Worker.objects.update(heard_at=LONG_AGO), Execution.objects.update(heard_at=LONG_AGO)
    sweeping.sweep()
    assert job(run).state == "waiting"
    heartbeat()
    finish(run, [], "failed")
    assert "Grade 1 submission again" in staff.page("/queue/")
    staff.do("grade-again")
    finish(run, [protocol.Graded(status="passed", message="")])
    assert Mark.objects.get().earned == 1


def test_grading_a_lost_submission_again_never_costs_a_later_pass(ada, teacher, staff, worker, finish):
    assign(
        make_course(teacher, ada),
        registry.version_of(registry.installed_labs()["fusion"]),
        ["gelu"],
        attempts=1,
    )

    def submit():
        return Run.objects.get(pk=ada.post("/labs/fusion/submit/gelu/", {"source": "x = 1"}).json()["id"])

    lost = finish(submit(), [], "failed")
    finish(submit(), [protocol.Graded(status="passed", message="")])
    staff.do("grade-again")
    assert finish(lost, [protocol.Graded(status="wrong", message="")]).grade == "wrong"
    assert Mark.objects.get().earned == 1


def test_metrics_count_what_happened_and_take_a_token(ada, worker, finish, settings):
    took(finish(ada.predict().run()), 3)
    ada.run()
    assert Client().get("/metrics", headers={"Authorization": "Bearer "}).status_code == 403
    settings.METRICS_TOKEN = "letmein"
    text = Client().get("/metrics", headers={"Authorization": "Bearer letmein"}).content.decode()
    found = {
        (sample.name.removeprefix("brrrlab_"), sample.labels.get("state")): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert (
        found["workers", "ready"] == found["jobs_active", "waiting"] == found["jobs_ended_total", "done"] == 1
    )
    assert found["device_seconds_total", None] == 3


def test_pruning_takes_old_traces_and_nothing_else(ada, bob, worker, finish, settings):
    old, new, mystery = (finish(ada.predict().run()) for _ in range(3))
    Run.objects.filter(pk=mystery.pk).update(purpose="mystery")
    took(old, 1, 40 * 86400), took(mystery, 1, 40 * 86400)
    table, others = ada.page(f"/runs/{old.pk}/result.csv"), Event.objects.exclude(kind="report").count()
    pruning.prune()
    assert old.report(0)
    settings.KEEP_TRACES_DAYS = 30
    pruning.prune()
    assert new.report(0) and mystery.report(0) and "pruned" in ada.page(f"/runs/{old.pk}/reports/0/")
    assert (ada.page(f"/runs/{old.pk}/result.csv"), Event.objects.exclude(kind="report").count()) == (
        table,
        others,
    )
