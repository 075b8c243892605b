"""The site as an ASGI application: what `brrrlab up` and `brrrlab web` serve."""

import os
from typing import Any

import django

from brrrlab.core.collector import rare_garbage_collection


def _create_application() -> Any:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "webapp.settings")
    django.setup(set_prefix=False)

    # These import models, which Django allows only once it is set up.
    from webapp.serving import startup
    from webapp.serving.handler import AdmittingHandler
    from webapp.serving.size_limit import SizeLimit

    startup.prepare_process()
    return SizeLimit(AdmittingHandler())


with rare_garbage_collection():
    application = _create_application()
