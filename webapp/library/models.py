from django.db import models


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
