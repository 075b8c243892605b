"""Loads labs and their recordings, once per process."""

import datetime
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from django.http import Http404

from labs.format import folders, pictures, recordings
from labs.format.parsing import loader
from labs.format.schema import Lab
from webapp.library.models import DRAFT, AuthoredLab, Bitmap, LabVersion, Publication


@dataclass(frozen=True)
class CardRecording:
    card: str
    recorded_on: datetime.date
    result: recordings.Recorded


Found = dict[str, dict[str, CardRecording]]


@cache
def installed_labs() -> dict[str, Lab]:
    return {lab.slug: lab for lab in loader.installed()}


def lab_or_404(slug: str) -> Lab:
    if slug not in installed_labs():
        raise Http404
    return installed_labs()[slug]


def is_instructors(slug: str) -> bool:
    """Whether an instructor's lab had this name before a built-in one was given it."""
    return slug in folders.ADDED_LATER and AuthoredLab.objects.filter(slug=slug).exists()


@cache
def _on_file(slug: str) -> dict[str, recordings.Recording]:
    return recordings.load(folders.installed()[slug])


def matching(lab: Lab, stored: dict[str, Any]) -> Found:
    """By experiment, then card, newest first. A stale one is left out: it is not of the code on the page.

    A copy of an installed lab has its recordings too, for the experiments that it has left unchanged.
    """
    sources = [{card: recordings.Recording.model_validate(data) for card, data in stored.items()}]
    kin = [slug for slug, other in installed_labs().items() if set(other.experiments) & set(lab.experiments)]
    sources += map(_on_file, [lab.slug] if lab.slug in kin else kin)
    found: Found = {name: {} for name in lab.experiments}
    for card, recording in (item for cards in sources for item in cards.items()):
        for name, result in recording.experiments.items():
            if recordings.is_current(lab, name, result):
                found[name].setdefault(card, CardRecording(card, result.recorded_on, result))
    # The newest was made by the engine that is most like today's, and a page quotes the first.
    for name, cards in found.items():
        newest_first = sorted(cards.values(), key=lambda each: each.recorded_on, reverse=True)
        found[name] = {each.card: each for each in newest_first}
    return found


def recordings_of(lab: Lab) -> Found:
    if lab.slug.startswith(DRAFT):
        return matching(lab, AuthoredLab.objects.get(slug=lab.slug.removeprefix(DRAFT)).recordings)
    return _settled(lab)


@lru_cache(maxsize=128)
def _settled(lab: Lab) -> Found:
    if lab.slug in installed_labs() and not _is_published_namesake(lab):
        return matching(lab, {})
    publication = Publication.objects.filter(version__slug=lab.slug, version__digest=lab.version).first()
    return matching(lab, publication.recordings if publication else {})


def _is_published_namesake(lab: Lab) -> bool:
    """Whether this is a version of an instructor's lab, and not of the installed one with the same name."""
    if lab.slug not in folders.ADDED_LATER or lab.version == installed_labs()[lab.slug].version:
        return False
    return Publication.objects.filter(version__slug=lab.slug, version__digest=lab.version).exists()


def recorded(slug: str) -> Found:
    return recordings_of(installed_labs()[slug])


def published(slug: str) -> Lab | None:
    """The newest version. An archived lab offers none, though its classes keep theirs."""
    publications = Publication.objects.filter(lab__slug=slug, lab__archived=False)
    version = publications.values_list("version", flat=True).last()
    return version_by_id(version) if version else None


def newest(slug: str, otherwise: Lab) -> Lab:
    if slug in installed_labs() and not _is_published_namesake(otherwise):
        return installed_labs()[slug]
    return published(slug) or otherwise


def version_by_id(version: int) -> Lab:
    return get_version(*LabVersion.objects.values_list("slug", "digest").get(pk=version))


def version_of(lab: Lab) -> LabVersion:
    versions = LabVersion.objects.defer("files")
    version, created = versions.get_or_create(
        slug=lab.slug, digest=lab.version, defaults={"files": lab.files}
    )
    if created:
        keep_bitmaps(lab.slug.removeprefix(DRAFT), lab.files)
    return version


def keep_bitmaps(slug: str, files: dict[str, str]) -> None:
    """Lets `bitmap` find those among these files."""
    for digest, content in _bitmaps_in(files).items():
        Bitmap.objects.defer("content").get_or_create(slug=slug, digest=digest, defaults={"content": content})


def bitmap(digest: str) -> str:
    """As base64. Empty if no lab has it."""
    stored = Bitmap.objects.filter(digest=digest).values_list("content", flat=True)
    return _installed_bitmaps().get(digest) or stored.first() or ""


@cache
def _installed_bitmaps() -> dict[str, str]:
    found: dict[str, str] = {}
    for lab in installed_labs().values():
        found |= _bitmaps_in(lab.files)
    return found


def _bitmaps_in(files: dict[str, str]) -> dict[str, str]:
    return {pictures.digest(text): text for name, text in files.items() if pictures.is_bitmap(name)}


@lru_cache(maxsize=64)
def get_version(slug: str, digest: str) -> Lab:
    if slug in installed_labs() and installed_labs()[slug].version == digest:
        return installed_labs()[slug]
    return loader.parse(slug, LabVersion.objects.get(slug=slug, digest=digest).files)
