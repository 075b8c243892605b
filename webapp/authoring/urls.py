from django.urls import path

from webapp.authoring import views

urlpatterns = [
    path("", views.index, name="authoring"),
    path("<slug:slug>/edit/<path:name>", views.edit, name="edit-lab"),
    path("<slug:slug>/save/<path:name>", views.save, name="save-lab"),
    path("<slug:slug>/files/", views.add_or_remove, name="lab-files"),
    path("<slug:slug>/question/", views.add_question, name="add-question"),
    path("<slug:slug>/try/", views.as_student, name="try-lab"),
    path("<slug:slug>/lab.zip", views.export, name="export-lab"),
]
