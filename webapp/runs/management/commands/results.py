from typing import Any

from django.core.management.base import BaseCommand

from webapp.runs import consumer


class Command(BaseCommand):
    help = "Store what workers report, release waiting jobs and sweep up lost ones. A site runs exactly one."

    def handle(self, *args: Any, **options: Any) -> None:
        consumer.serve()
