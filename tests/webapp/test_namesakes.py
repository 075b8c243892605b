"""A release adds a built-in lab with a name that a site has already given to a lab of its own."""

import shutil

import pytest

from brrrlab.core.errors import UserError
from labs.format import folders
from tests.webapp.classes import assign, make_course, publish
from webapp.lessons import access
from webapp.library import registry

FIRST_RELEASE = """
    attention communication fusion gpu inference intensity kernels memory mysteries overhead recompute
    roofline tensor-cores timing training utilisation
""".split()


def test_every_later_lab_is_known_to_be_one():
    assert set(folders.built_in()) - set(FIRST_RELEASE) == folders.ADDED_LATER


def test_a_sites_folder_takes_the_place_of_a_later_lab_but_not_of_another_folder(tmp_path, monkeypatch):
    for name in ("ours", "theirs"):
        shutil.copytree(folders.TEMPLATE, tmp_path / name / "data")
    monkeypatch.setenv("BRRRLAB_LAB_FOLDERS", f"{tmp_path}/ours")
    assert folders.installed() == folders.built_in() | {"data": tmp_path / "ours/data"}
    monkeypatch.setenv("BRRRLAB_LAB_FOLDERS", f"{tmp_path}/ours:{tmp_path}/theirs")
    with pytest.raises(UserError, match="a name of its own"):
        folders.installed()


@pytest.mark.parametrize("named", [folders.UNRECORDED, folders.UNRECORDED / "project"])
def test_a_site_that_asked_for_unrecorded_labs_gets_them_from_the_course(named, monkeypatch):
    monkeypatch.setenv("BRRRLAB_LAB_FOLDERS", str(named))
    assert folders.installed()["project"] == folders.CATALOG / "project"


def test_an_instructors_lab_stays_theirs_and_their_classs(teacher, ada, django_user_model):
    built_in = registry.installed_labs()["project"]
    first = publish(teacher, slug="project")
    assign(make_course(teacher, ada), first)
    second = publish(teacher, "unit: B", "unit: kB", slug="project")

    set_lab = access.lab_for(ada.user, "project")
    assert set_lab.version == first.digest
    assert access.lab_for(teacher.user, "project").version == second.digest
    assert access.assignable(teacher.user)["project"].version == second.digest
    assert registry.newest("project", set_lab).version == second.digest

    stranger = django_user_model.objects.create(username="stranger")
    assert access.lab_for(stranger, "project") is access.assignable(stranger)["project"] is built_in
    assert registry.newest("project", built_in) is built_in
