"""A panel shows runs as charts. These build what its template and its script need to know."""

from collections.abc import Mapping, Sequence
from typing import Any

from django.urls import reverse

from brrrlab.measurement.figures import CAPTIONS, Caption
from labs.format.parsing import python_source
from labs.format.schema import Experiment, Lab
from labs.format.steps.run import Run as RunStep
from labs.protocol import WorkloadJob
from labs.protocol.workload import ALL_MODES, SUGGESTED_MODES
from webapp.results import presenting
from webapp.runs.models import Run


def source(run: Run, token: str = "") -> dict[str, Any]:
    """With a share's `token`, for somebody who may read the run and no more."""
    query = f"?share={token}" if token else ""
    return {
        "id": str(run.pk),
        "label": presenting.label(run),
        "name": run.execution.device_label,
        "when": presenting.when(run),
        "state": run.state.value,
        "recorded": run.execution.recorded_on is not None,
        "params": run.params,
        "active": run.is_active,
        "json": reverse("run-json", args=[run.pk]) + query,
        "csv": reverse("run-csv", args=[run.pk]) + query,
        "stream": reverse("stream") + query,
        "reports": reverse("run-report", args=[run.pk, 0]).removesuffix("0/"),
        "timelines": reverse("run-timeline", args=[run.pk, 0]).removesuffix("0/"),
        "query": query,
        "cancel": None if token else reverse("cancel-run", args=[run.pk]),
    }


def charts(wanted: list[list[str]], captions: Mapping[str, Caption] = CAPTIONS) -> list[dict[str, Any]]:
    """Each chart shows one figure, or several that share a unit."""
    return [
        {
            "name": parts[0],
            "label": " · ".join(captions[name].label for name in parts),
            "unit": captions[parts[0]].unit,
            "parts": [{"name": name, "label": captions[name].label} for name in parts],
        }
        for parts in wanted
    ]


def for_experiment(
    lab: Lab, name: str, runs: list[Run], recordings: Sequence[dict[str, Any]] = ()
) -> dict[str, Any]:
    experiment = lab.experiments[name]
    step = lab.all(RunStep, of=name)[0]
    sweep = experiment.params.get(experiment.sweep or "")
    shown = charts(step.chart_parts_for(experiment), experiment.captions)
    return {
        "charts": shown,
        "height": None if sweep else _bar_chart_height_px(experiment, step),
        "linear": step.values == "linear" or (step.values is None and not sweep),
        "code": python_source.excerpt(lab, name),
        "variants": experiment.variants.values() if experiment.kind.is_diagnosed else [],
        "config": {
            "charts": shown,
            "variants": {key: variant.label for key, variant in experiment.variants.items()},
            "paramLabels": {key: param.label for key, param in experiment.params.items()},
            "sweep": experiment.sweep,
            "sweepLabel": sweep.label if sweep else "",
            "scale": _x_scale(experiment),
            "ceilings": experiment.ceilings if experiment.kind.is_diagnosed else [],
            "pipeline": experiment.pipeline,
            "hasRanks": bool(experiment.ranks),
            "view": step.view,
            "viewOf": step.view_of,
            "runs": [source(run) for run in runs],
            "recordings": list(recordings),
            "curves": [],
        },
    }


def _bar_chart_height_px(experiment: Experiment, step: RunStep) -> int:
    """Room for the axis, and for each variant a row with a bar for each figure."""
    most_bars = max(len(parts) for parts in step.chart_parts_for(experiment))
    return 108 + len(experiment.variants) * max(36, 10 + 15 * most_bars)


def _x_scale(experiment: Experiment) -> str:
    sweep = experiment.params.get(experiment.sweep or "")
    if sweep is None or any(isinstance(choice, str) for choice in sweep.choices):
        return "category"
    return experiment.scale


def workload_title(run: Run) -> str:
    if run.name:
        return run.name
    job = WorkloadJob.model_validate(run.execution.job)
    if len(job.modes) == 2:
        return f"Trying a fix: {ALL_MODES[job.modes[1]]}"
    if len(job.modes) > 1:
        return "Cures compared"
    return f"Sweep of {job.sweep}" if job.sweep else "Diagnosis"


def for_workload(run: Run, token: str = "") -> dict[str, Any]:
    job = WorkloadJob.model_validate(run.execution.job)
    compare = len(job.modes) > 1
    suggested = list(SUGGESTED_MODES) if job.try_suggestions else []
    shown = charts([["wall"], ["flop_rate"], ["bandwidth"]] if job.sweep and not compare else [])
    config = {
        "charts": shown,
        "variants": {mode: ALL_MODES[mode] for mode in [*job.modes, *suggested]},
        "optional": suggested,
        "sweep": job.sweep,
        "sweepLabel": job.sweep or "",
        "scale": "log" if job.sweep else "category",
        "ceilings": ["memory", "fp32", "bf16"],
        "view": "verdict",
        "compare": compare,
        "runs": [source(run, token) | {"inParts": compare}],
        "recordings": [],
        "curves": [],
    }
    return {
        "charts": shown,
        "config": config,
        "code": job.source,
        "title": workload_title(run),
        "alone": True,
    }
