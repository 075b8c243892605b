import io
import json
import zipfile

import pytest
from django.apps import apps
from django.core.management import call_command

from labs import protocol
from tests.site import ROOT
from tests.webapp.classes import answer, assign, make_course, publish
from tests.webapp.conftest import Person
from webapp.accounts.models import User
from webapp.courses.models import Mark
from webapp.lessons.models import Answer
from webapp.operations import backing_up, restoring
from webapp.operations.backup_format import LEFT_OUT
from webapp.runs.models import Run

pytestmark = pytest.mark.django_db(transaction=True)


def contents():
    models = [each for each in apps.get_models() if not each._meta.label_lower.startswith(LEFT_OUT)]
    return {each._meta.label: list(each.objects.order_by("pk").values()) for each in models}


@pytest.fixture
def backup(ada, teacher, worker, finish):
    assign(make_course(teacher, ada), publish(teacher))
    answer(ada, "ratio", "2×"), answer(ada, "traffic", "8 kB")
    finish(ada.predict().run(), [protocol.Printed(text="Grüße \u2028 \U0001f680")])
    backing_up.write(file := io.BytesIO())
    return file


def altered(backup, name, change):
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return file


def manifest(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


def test_an_empty_site_gets_every_row_to_the_microsecond(backup):
    before = contents()
    call_command("flush", interactive=False)
    restoring.restore(backup)
    assert contents() == before and Mark.objects.get().earned == 1
    assert Person("new").user.pk > max(row["id"] for row in before["accounts.User"])


def test_a_site_with_work_is_replaced_only_on_request(backup):
    later = Person("later")
    with pytest.raises(ValueError, match="--replace"):
        restoring.restore(backup)
    assert later.get("/account/").status_code == 200
    restoring.restore(backup, replace=True)
    assert not User.objects.filter(username="later") and later.get("/account/").status_code == 302


def test_a_bad_backup_is_refused_and_changes_nothing(backup):
    before = contents()
    for file, cause in [
        (io.BytesIO(b"name,email\n"), "not a backup"),
        (io.BytesIO(backup.getvalue()[:-500]), "cut short"),
        (altered(backup, "manifest.json", manifest(format=2)), "newer Brrrlab"),
        (altered(backup, "manifest.json", manifest(migrations=[["runs", "0099_later"]])), "newer Brrrlab"),
        (altered(backup, "lessons.answer.jsonl", lambda rows: rows.partition(b"\n")[2]), "should have 4"),
        (altered(backup, "runs.run.jsonl", lambda rows: b'["x"]\n'), "damaged"),
        (altered(backup, "accounts.user.jsonl", lambda rows: rows.replace(b"[", b"[9", 1)), "damaged"),
    ]:
        with pytest.raises(ValueError, match=cause):
            restoring.restore(file, replace=True)
    assert contents() == before


def test_a_backup_replaces_no_other_file(tmp_path):
    (path := tmp_path / "notes").write_text("mine")
    with pytest.raises(ValueError, match="not a backup"):
        backing_up.save(path)
    backing_up.save(tmp_path / "backup"), backing_up.save(tmp_path / "backup")
    assert path.read_text() == "mine" and (tmp_path / "backup").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_a_backup_with_older_tables_is_migrated(client):
    with (ROOT / "tests/samples/backup-1.zip").open("rb") as file:
        restoring.restore(file)
    client.force_login(User.objects.get(username="student"), "django.contrib.auth.backends.ModelBackend")
    assert (Answer.objects.count(), Mark.objects.get().earned) == (4, 1)
    assert client.get(f"/runs/{Run.objects.get().pk}/result.csv").content.count(b"\n") == 3
    assert b"8 kB" in client.get("/labs/sums/").content
