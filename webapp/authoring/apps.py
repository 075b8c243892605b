from django.apps import AppConfig
from django.db.models.signals import post_save


class AuthoringConfig(AppConfig):
    name = "webapp.authoring"

    def ready(self) -> None:
        from webapp.authoring import publishing

        post_save.connect(publishing.on_execution_saved, sender="runs.Execution")
