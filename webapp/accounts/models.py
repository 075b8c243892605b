from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """Our own model from the start, because Django cannot easily swap one in later."""


class SignInLink(models.Model):
    """Signs one person in, once. Only a hash of the token is kept."""

    user = models.ForeignKey(User, on_delete=models.CASCADE)
    token_hash = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"sign-in link for {self.user}"
