from django.db import models

from webapp.accounts.models import User


class Draft(models.Model):
    user = models.ForeignKey(User, on_delete=models.CASCADE)
    key = models.CharField(max_length=210, help_text="`playground`, or a challenge as `slug/step`.")
    source = models.TextField(blank=True)
    saved_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "key"], name="one_draft_per_editor")]

    def __str__(self) -> str:
        return f"{self.key} by {self.user}"
