"""The pages that show runs: the list of one's own, and each run by itself."""

from typing import Any
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from labs.format.schema import Lab
from webapp.accounts.access import current_user
from webapp.library import registry
from webapp.results import diagnoses, panels, presenting
from webapp.results.access import CODE_OR_TRACE, own_playground_run, own_sealed_run, visible_run
from webapp.runs.models import MAX_NAME_LENGTH, Purpose, Run

RUNS_A_PAGE = 50


@login_required
def history(request: HttpRequest) -> HttpResponse:
    runs = Run.objects.filter(user=current_user(request), execution__background=False)
    runs = runs.exclude(purpose=Purpose.CHECK).select_related("execution")
    page = Paginator(runs, RUNS_A_PAGE).get_page(request.GET.get("page"))
    rows = [
        {"run": run, "what": _what(run), "settings": presenting.settings_text(run.params)} for run in page
    ]
    return render(request, "results/history.html", {"page": page, "rows": rows})


def _what(run: Run) -> str:
    if run.purpose == Purpose.TRACE:
        return f"Trace: {run.name}" if run.name else "Trace"
    if run.execution.lab_version_id is None:
        return f"Playground: {run.name}" if run.name else "Playground"
    lab = registry.installed_labs().get(run.slug) or registry.version_by_id(run.execution.lab_version_id)
    what = f"{lab.header.title}: {_step_title(lab, run)}"
    if run.purpose == Purpose.DIAGNOSIS:
        return f"{what}, diagnosed"
    return f"{what}, for a leaderboard" if run.purpose == Purpose.RANKING else what


def _step_title(lab: Lab, run: Run) -> str:
    titles = {step.id: step.title for step in lab.steps}
    return titles.get(run.step) or run.step


@login_required
def run_page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    if sealed := own_sealed_run(request, run_id):
        return redirect(f"{reverse('lab', args=[sealed.slug])}#step-{sealed.step}")
    run = visible_run(request, run_id)
    version = run.execution.lab_version
    if version is None:
        return redirect("playground-run", run.pk)
    lab = registry.get_version(version.slug, version.digest)
    code = {"run": run, "lab": lab, "challenge": _step_title(lab, run)}
    if run.purpose == Purpose.SUBMISSION:
        return render(request, "results/submission.html", {**code, **presenting.grading(run)})
    if run.purpose == Purpose.TRIAL:
        return render(request, "results/trial.html", {**code, "trial": presenting.trial(run)})
    if run.purpose == Purpose.DIAGNOSIS:
        return render(request, "results/diagnosis.html", {**code, "diagnosis": diagnoses.context(run)})
    context = {
        "run": run,
        "lab": lab,
        "title": lab.experiments[run.step].title,
        "panel": panels.for_experiment(lab, run.step, [run]),
    }
    return render(request, "results/run.html", context)


@login_required
def workload_page(request: HttpRequest, run_id: UUID) -> HttpResponse:
    run = own_playground_run(request, run_id, CODE_OR_TRACE)
    context = {**_own_work(run), "longest_name": MAX_NAME_LENGTH}
    if share := getattr(run, "share", None):
        context["link"] = request.build_absolute_uri(reverse("shared-run", args=[share.token]))
    return render(request, "results/workload.html", context)


@never_cache
def shared_run(request: HttpRequest, token: str) -> HttpResponse:
    run = get_object_or_404(Run, share__token=token)
    return render(request, "results/workload.html", _own_work(run, token))


def _own_work(run: Run, token: str = "") -> dict[str, Any]:
    if run.purpose == Purpose.TRACE:
        source = panels.source(run, token)
        report_url = f"{source['reports']}0/{source['query']}"
        return {"run": run, "token": token, "title": run.name or "A trace", "report_url": report_url}
    panel = panels.for_workload(run, token)
    return {"run": run, "token": token, "title": panel["title"], "panel": panel}
