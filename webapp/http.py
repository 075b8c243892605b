"""Small HTTP conventions that every app follows."""

import csv
import io
import logging
import re
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

from django.db import DataError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from webapp.accounts.models import User
from webapp.rosters.writing import never_a_formula

# Nothing is loaded from another host. Plotly needs inline styles, and blobs to save a chart as an image.
POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; base-uri 'none'"
SIGNED_OUT = "You are signed out. Sign in from another tab and try again: what you typed is still here."
log = logging.getLogger(__name__)


def content_security_policy(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = respond(request)
        response.setdefault("Content-Security-Policy", POLICY)
        return response

    return middleware


class DatabaseRefusals(MiddlewareMixin):
    """PostgreSQL refuses some text that SQLite takes, and may be restarting. Neither is a crash of ours."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, DataError):
            message, status = "That holds a null character, or is too long or too large to store.", 400
        elif isinstance(error, OperationalError):
            log.error("The database failed: %s", error)
            message, status = "The database is not answering. Try again in a moment.", 503
        else:
            return None
        if "text/html" in request.headers.get("Accept", ""):
            return HttpResponse(message, status=status, content_type="text/plain")
        return refusal(message, status)


def learner(request: HttpRequest) -> User | None:
    return request.user if isinstance(request.user, User) else None


def refusal(message: object, status: int = 400) -> JsonResponse:
    return JsonResponse({"error": str(message)}, status=status)


def download(content: bytes, name: str, kind: str) -> HttpResponse:
    disposition = content_disposition_header(True, re.sub(r"[\x00-\x1f]", "", name)) or ""
    return HttpResponse(content, content_type=kind, headers={"Content-Disposition": disposition})


def csv_download(rows: Iterable[Iterable[object]], name: str, encoding: str = "utf-8-sig") -> HttpResponse:
    """By default with a BOM, without which Excel garbles names."""
    text = io.StringIO()
    csv.writer(text).writerows(map(never_a_formula, row) for row in rows)
    return download(text.getvalue().encode(encoding), f"{name}.csv", "text/csv; charset=utf-8")


def action(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    """A POST from a page's script. The view gets the signed-in user after the request."""

    @require_POST
    @wraps(view)
    def signed_in(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        user = learner(request)
        return view(request, user, **kwargs) if user else refusal(SIGNED_OUT, 401)

    return signed_in
