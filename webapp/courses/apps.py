from django.apps import AppConfig
from django.db.models.signals import post_save


class CoursesConfig(AppConfig):
    name = "webapp.courses"

    def ready(self) -> None:
        from webapp.courses import marks

        post_save.connect(marks.on_answer_saved, sender="lessons.Answer")
        post_save.connect(marks.on_execution_saved, sender="runs.Execution")
