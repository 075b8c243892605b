import gc
import os
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
site = get_asgi_application()


def _load_the_course() -> None:
    """Before the first learner asks. Frozen, its many objects no longer slow every garbage collection."""
    from webapp.library import shelf

    for slug in shelf.course():
        shelf.recorded(slug)
    gc.freeze()


_load_the_course()


async def application(scope: Any, receive: Any, send: Any) -> None:
    """Django would take in the whole of a request before it looked at the size."""
    most, received = settings.DATA_UPLOAD_MAX_MEMORY_SIZE, 0

    async def counted() -> Any:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        return message if received <= most else {"type": "http.disconnect"}

    if int(dict(scope.get("headers", [])).get(b"content-length", 0)) <= most:
        return await site(scope, counted, send)
    await send({"type": "http.response.start", "status": 413, "headers": [(b"content-type", b"text/plain")]})
    await send(
        {
            "type": "http.response.body",
            "body": b"That is too large: an upload may have 5 MB. Nothing changed.",
        }
    )
    return None
