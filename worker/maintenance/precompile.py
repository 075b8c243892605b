"""Compiles the installed labs before anybody asks, so that the first learner does not wait for it."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from brrrlab.core import hashing
from brrrlab.measurement.results import Device
from labs.format.parsing import loader, python_source
from labs.format.schema import Lab
from labs.format.steps.challenge import Challenge
from labs.protocol import ExperimentJob
from worker.pool.cold_points import COMPILES
from worker.runners.stopping import Cancelled, Stopped
from worker.supervisor import Supervisor

log = logging.getLogger(__name__)


@dataclass
class Cold:
    job: ExperimentJob | None
    """None stands for the seed of the caches that submitted code starts from."""
    marker: Path

    def warm(self, supervisor: Supervisor, give_way: Callable[[], bool]) -> bool:
        """False if it gave way, and so has still to be done. What it had compiled by then is kept."""
        if self.marker.exists():  # Another worker of this machine has been quicker.
            return True
        try:
            supervisor.compile(self.job, give_way)
        except Cancelled:
            return False
        except Stopped as stopped:  # Whoever runs it will be told why.
            log.debug("Could not compile %s: %s", self.marker.name, stopped)
            return True
        self.marker.parent.mkdir(parents=True, exist_ok=True)
        self.marker.touch()
        return True


def cold(supervisor: Supervisor) -> list[Cold]:
    """In the order of the course. The markers lie in the cache, and so go when it is emptied."""
    device, found = supervisor.device, []
    markers = supervisor.settings.compiled / "warm" / hashing.digest([device.name, device.software])
    for lab in loader.installed():
        for job in _compiling(lab, device):
            params = lab.experiments[job.experiment].model_dump(mode="json", include={"params"})
            stamp = hashing.digest([python_source.excerpt(lab, job.experiment), params])
            found.append(Cold(job, markers / f"{lab.slug}.{job.experiment}.{stamp[:16]}"))
        if lab.all(Challenge) and all(each.job for each in found):
            found.append(Cold(None, markers / "seed"))
    return [each for each in found if not each.marker.exists()]


def jobs_to_precompile(supervisor: Supervisor) -> list[ExperimentJob]:
    """What the resident runners should precompile. Even with a full cache, Dynamo traces once a process."""
    return [
        job
        for lab in loader.installed()
        for job in _compiling(lab, supervisor.device)
        if supervisor.may_reuse(job)
    ]


def _compiling(lab: Lab, device: Device) -> list[ExperimentJob]:
    return [
        ExperimentJob(slug=lab.slug, files=lab.files, experiment=name, params={})
        for name, experiment in lab.experiments.items()
        if device.kind in experiment.devices
        and not experiment.ranks
        and COMPILES.search(python_source.excerpt(lab, name))
    ]
