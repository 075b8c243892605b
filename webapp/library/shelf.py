"""Loads labs and their recordings, once per process."""

import datetime
from dataclasses import dataclass
from functools import cache, lru_cache

from django.http import Http404

from labs import folders, loader, recordings
from labs.results import Result
from labs.schema import Lab
from webapp.library.models import LabVersion


@dataclass(frozen=True)
class Recorded:
    card: str
    recorded_on: datetime.date
    result: Result


@cache
def course() -> dict[str, Lab]:
    labs = map(loader.load, folders.built_in().values())
    return {lab.slug: lab for lab in sorted(labs, key=lambda lab: lab.header.order)}


def lab_or_404(slug: str) -> Lab:
    if slug not in course():
        raise Http404
    return course()[slug]


@cache
def recorded(slug: str) -> dict[str, dict[str, Recorded]]:
    """By experiment, then card. A stale recording is left out: it is not a run of the code on the page."""
    lab = course()[slug]
    found: dict[str, dict[str, Recorded]] = {name: {} for name in lab.experiments}
    for card, recording in recordings.load(folders.built_in()[slug]).items():
        for name, result in recording.experiments.items():
            if recordings.is_current(lab, name, result):
                found[name][card] = Recorded(card, result.recorded_on, result)
    return found


def version_of(lab: Lab) -> LabVersion:
    versions = LabVersion.objects.defer("files")
    return versions.get_or_create(slug=lab.slug, digest=lab.version, defaults={"files": lab.files})[0]


@lru_cache(maxsize=64)
def as_it_was(slug: str, digest: str) -> Lab:
    return loader.parse(slug, LabVersion.objects.get(slug=slug, digest=digest).files)
