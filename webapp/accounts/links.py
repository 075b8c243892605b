"""One-time sign-in links, which let a site start with no password at all."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.hashers import make_password
from django.urls import reverse
from django.utils import timezone

from webapp.accounts.models import SignInLink, User

LIFETIME = timedelta(hours=24)


def owner() -> User:
    """The site's first superuser, created without a usable password if there is none."""
    existing = User.objects.filter(is_superuser=True).order_by("pk").first()
    return existing or User.objects.create(
        username="owner", password=make_password(None), is_staff=True, is_superuser=True
    )


def issue(user: User) -> str:
    """The path of a new link. The user's earlier links stop working."""
    token = secrets.token_urlsafe(32)
    SignInLink.objects.filter(user=user).delete()
    SignInLink.objects.create(user=user, token_hash=_hash(token), expires_at=timezone.now() + LIFETIME)
    return reverse("sign-in-link", args=[token])


def redeem(token: str) -> User | None:
    usable = SignInLink.objects.filter(token_hash=_hash(token), expires_at__gt=timezone.now())
    link = usable.select_related("user").first()
    # Of two requests that arrive together, only one deletes the row.
    return link.user if link and usable.delete()[0] and link.user.is_active else None


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
