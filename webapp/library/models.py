from django.db import models

from webapp.accounts.models import User

DRAFT = "draft-"
"""Before a lab's slug, it names the draft, as its author tries it out."""


class LabVersion(models.Model):
    """A lab's files as they were when someone answered or ran something. Never changed."""

    slug = models.SlugField(max_length=100)
    digest = models.CharField(max_length=64)
    files = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["slug", "digest"], name="one_row_per_lab_version")]

    def __str__(self) -> str:
        return f"{self.slug}@{self.digest[:8]}"


class AuthoredLab(models.Model):
    """A lab written in the browser. These are its draft's files."""

    slug = models.SlugField(unique=True)
    author = models.ForeignKey(User, on_delete=models.PROTECT, related_name="labs")
    files = models.JSONField()
    recordings = models.JSONField(default=dict, help_text="A labs.recordings.Recording for each card.")
    copied_from = models.CharField(max_length=100, blank=True)

    def __str__(self) -> str:
        return self.slug


class Publication(models.Model):
    """A version that passed its check, with the recordings that it had then. Never changed."""

    lab = models.ForeignKey(AuthoredLab, on_delete=models.PROTECT, related_name="publications")
    number = models.PositiveIntegerField()
    version = models.ForeignKey(LabVersion, on_delete=models.PROTECT)
    recordings = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["lab", "number"], name="versions_are_numbered")]

    def __str__(self) -> str:
        return f"{self.lab} {self.number}"
