from django.urls import path

from webapp.operations import metrics, views

urlpatterns = [
    path("queue/", views.queue, name="queue"),
    path("queue/act/", views.act, name="queue-act"),
    path("metrics", metrics.view, name="metrics"),
]
