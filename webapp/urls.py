from django.contrib.auth import views as auth_views
from django.urls import path

from webapp.accounts import views as accounts
from webapp.lessons import result_views as results
from webapp.lessons import views as lessons
from webapp.runs import views as runs

urlpatterns = [
    path("", lessons.home, name="home"),
    path("healthz", runs.health, name="health"),
    path("sign-in/", auth_views.LoginView.as_view(template_name="accounts/sign_in.html"), name="sign-in"),
    path("sign-in/<str:token>/", accounts.use_link, name="sign-in-link"),
    path("sign-out/", auth_views.LogoutView.as_view(), name="sign-out"),
    path("account/", accounts.account, name="account"),
    path("read/", lessons.read_quantity, name="read-quantity"),
    path("labs/<slug:slug>/", lessons.lab_page, name="lab"),
    path("labs/<slug:slug>/answer/<slug:step_id>/", lessons.answer, name="answer"),
    path("labs/<slug:slug>/run/<slug:name>/", lessons.start_run, name="start-run"),
    path(
        "labs/<slug:slug>/recorded/<slug:name>/<slug:card>.json",
        results.recording_json,
        name="recording-json",
    ),
    path(
        "labs/<slug:slug>/recorded/<slug:name>/<slug:card>.csv", results.recording_csv, name="recording-csv"
    ),
    path("runs/", runs.history, name="history"),
    path("runs/stream/", results.stream, name="stream"),
    path("runs/<uuid:run_id>/", results.run_page, name="run"),
    path("runs/<uuid:run_id>/result.json", results.run_json, name="run-json"),
    path("runs/<uuid:run_id>/result.csv", results.run_csv, name="run-csv"),
    path("runs/<uuid:run_id>/cancel/", runs.cancel, name="cancel-run"),
]
