"""The charts panel of an experiment: its form, and everything that its script needs to know."""

from typing import Any

from django.urls import reverse

from labs import params, python_source, quantities, schema
from labs.metrics import METRICS
from labs.schema import Lab, Predict
from webapp.lessons.standing import Standing
from webapp.library import shelf
from webapp.runs import presenting, submitting
from webapp.runs.models import Run


def for_step(standing: Standing, step: schema.Run) -> dict[str, Any]:
    lab, experiment = standing.lab, standing.lab.experiments[step.id]
    worker = submitting.choose_worker(experiment.devices) if standing.user else None
    kind = worker.device.kind if worker else "cuda"
    defaults = params.resolve(experiment, {}, kind)
    recordings = [
        {
            "id": card,
            "card": card,
            "device": recorded.result.device.label,
            "label": presenting.recorded_label(recorded.result.device.label, recorded.recorded_on),
            "params": recorded.result.params,
            "json": reverse("recording-json", args=[lab.slug, step.id, card]),
            "csv": reverse("recording-csv", args=[lab.slug, step.id, card]),
            "reports": reverse("recording-report", args=[lab.slug, step.id, card, 0]).removesuffix("0/"),
        }
        for card, recorded in shelf.recorded(lab.slug)[step.id].items()
    ]
    panel = _panel(lab, step, [source(run) for run in standing.runs(step.id)], recordings)
    panel["config"]["curves"] = [
        {
            "chart": each.chart,
            "variant": each.curve.partition(".")[2],
            "relative": each.unit == "x",
            "points": [[x, quantities.to_base(y, each.unit)] for x, y in answer.value],
        }
        for each in lab.all(Predict, of=step.id)
        for answer in standing.answers[each.id]
        if each.curve and isinstance(answer.value, list)
    ]
    fields = [
        {
            "name": name,
            "label": param.label,
            "value": params.write(defaults[name]),
            "bounds": params.bounds(param),
            "is_sweep": name == experiment.sweep,
            "choices": [params.write(choice) for choice in param.choices],
        }
        for name, param in experiment.params.items()
    ]
    return panel | {
        "action": reverse("start-run", args=[lab.slug, step.id]) if standing.may_run(step.id) else None,
        "fields": fields,
        "device": worker.device.label if worker else None,
        "runs_here": kind in experiment.devices,
        "recordings": recordings,
    }


def for_run(lab: Lab, run: Run) -> dict[str, Any]:
    return _panel(lab, lab.all(schema.Run, of=run.step)[0], [source(run)], [])


def source(run: Run, token: str = "") -> dict[str, Any]:
    """With a share's `token`, for somebody who may read the run and no more."""
    query = f"?share={token}" if token else ""
    return {
        "id": str(run.pk),
        "label": presenting.label(run),
        "recorded": run.execution.recorded_on is not None,
        "params": run.params,
        "active": run.is_active,
        "json": reverse("run-json", args=[run.pk]) + query,
        "csv": reverse("run-csv", args=[run.pk]) + query,
        "stream": reverse("stream") + query,
        "reports": reverse("run-report", args=[run.pk, 0]).removesuffix("0/"),
        "query": query,
        "cancel": None if token else reverse("cancel-run", args=[run.pk]),
    }


def charts(names: list[str]) -> list[dict[str, str]]:
    return [{"name": name, "label": METRICS[name].label, "unit": METRICS[name].unit} for name in names]


def _panel(
    lab: Lab, step: schema.Run, runs: list[dict[str, Any]], recordings: list[dict[str, Any]]
) -> dict[str, Any]:
    experiment = lab.experiments[step.id]
    sweep = experiment.params.get(experiment.sweep or "")

    return {
        "charts": charts(step.charts),
        "code": python_source.excerpt(lab, step.id),
        "variants": experiment.variants.values(),
        "config": {
            "charts": charts(step.charts),
            "variants": {name: variant.label for name, variant in experiment.variants.items()},
            "sweep": experiment.sweep,
            "sweepLabel": sweep.label if sweep else "",
            "scale": experiment.scale if sweep and not sweep.choices else "category",
            "ceilings": experiment.ceilings,
            "view": step.view,
            "viewOf": step.view_of,
            "runs": runs,
            "recordings": recordings,
            "curves": [],
        },
    }
