import io
import zipfile

import pytest
from django.db import connection

from labs import protocol
from labs.format import archives, folders
from labs.format.faults import Fault
from labs.format.parsing import loader
from tests.webapp.classes import make_course
from tests.webapp.writing import keep_the_worker_alive, press, start
from webapp.library import registry
from webapp.library.models import AuthoredLab, Publication
from webapp.runs import follow_ups
from webapp.runs.models import FollowUp, Run

pytestmark = pytest.mark.slow


@pytest.fixture
def author(teacher):
    make_course(teacher)
    return teacher


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def linked():
    packed, link = io.BytesIO(), zipfile.ZipInfo("lab.md")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr(link, "elsewhere")
    return packed.getvalue()


def save(author, text, **fields):
    return author.post("/write/mine/save/lab.md", {"source": text, **fields}).json()


def test_a_question_is_added_to_a_copy_with_no_python(author):
    start(author, "intensity")
    question = {
        "title": "Bytes: how many?",
        "text": "For {{n}} floats?",
        "numbers": "n = 10\r\nn = 2^8",
        "unit": "B",
    }
    assert b"m has no value" in author.post("/write/mine/question/", question | {"answer": "8 * m"}).content
    author.post(
        "/write/mine/question/", question | {"answer": "8 * n", "mistakes": "4 * n: And the write: too."}
    )
    added = loader.parse("mine", AuthoredLab.objects.get().files).steps[-1]
    assert (added.pool, added.mistakes[0].say) == ([{"n": 10}, {"n": 256}], "And the write: too.")
    assert "for n = 10: 80 B" in author.page("/write/mine/edit/lab.md")


def test_a_draft_with_a_fault_is_kept_and_not_published(author, worker):
    start(author)
    text = AuthoredLab.objects.get().files["lab.md"].replace("unit: x", "unti: x")
    assert "lab.md:19: unti" in save(author, text, do="publish")["error"]
    assert "lab.md:19</a>: unti" in author.page("/write/mine/edit/lab.md") and not Run.objects.exists()


def test_only_a_clean_check_publishes_and_what_it_checked_is_what_is_published(author, worker, finish):
    keep_the_worker_alive()
    start(author, "intensity")
    text = AuthoredLab.objects.get().files["lab.md"]
    save(author, text, do="publish")
    finish(Run.objects.first(), [protocol.Checked(faults=[Fault("lab.md", 7, "it failed")], skipped=[])])
    page = author.page("/write/mine/edit/lab.md")
    assert 'lab.md?line=7"' in page and "it failed" in page and not Publication.objects.exists()
    save(author, text, do="publish")
    save(author, text + "Written during the check.")
    finish(Run.objects.first(), [protocol.Checked(faults=[], skipped=[])])
    assert registry.published("mine").files["lab.md"] == text
    assert all(registry.recordings_of(registry.published("mine")).values())


def test_the_student_view_starts_afresh(author):
    start(author)
    author.post("/labs/draft-mine/answer/ratio/", {"answer": "2"})
    assert "Locked in" in author.page("/labs/draft-mine/")
    assert b"Locked in" not in author.post("/write/mine/try/", follow=True).content


def test_a_zip_goes_out_and_comes_back_with_its_recordings(author):
    start(author, "fusion")
    start(author, raw=author.get("/write/mine/lab.zip").content, slug="again")
    again = AuthoredLab.objects.get(slug="again")
    assert (
        again.files == registry.installed_labs()["fusion"].files
        and len(again.recordings["h200"]["experiments"]) == 5
    )


def test_a_zip_from_windows_loads_the_same():
    files = folders.read(folders.TEMPLATE)
    saved = {
        "my lab\\" + name.replace("/", "\\"): "\ufeff" + text.replace("\n", "\r\n")
        for name, text in files.items()
    }
    assert archives.unpack(zipped(**saved, **{"__MACOSX/my lab/lab.md": b"\xff"}))[0] == files


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (b"not a zip", "not a zip"),
        (zipped(**{"notes.txt": ""}), "exactly one lab.md"),
        (zipped(**{"lab.md": "", "../x.py": ""}), "outside"),
        (linked(), "is a link"),
        (zipped(**{"lab.md": " " * 20_000_000}), "unpack to"),
        (zipped(**{f"{n}.py": "" for n in range(1001)}), "1000 files"),
        (b"x" * 5_000_001, "larger than"),
    ],
    ids=range(7),
)
def test_what_is_no_lab_is_refused_and_changes_nothing(raw, said, author):
    assert said in start(author, raw=raw).content.decode() and not AuthoredLab.objects.exists()


@pytest.mark.parametrize("name", ["../x.py", "/x.py", "x.sh", "a/../../x.py"])
def test_a_file_stays_inside_its_lab(name, author):
    start(author)
    assert author.post("/write/mine/files/", {"name": name}).status_code == 400


def test_faults_that_are_stored_while_the_page_is_made_are_shown(author, worker, finish, monkeypatch):
    start(author)
    with monkeypatch.context() as patch:
        patch.setattr(follow_ups, "run", lambda pending: None)
        fault = Fault("experiments.py", 10, "It has no rnad.")
        finish(press(author, "publish"), [protocol.Checked(faults=[fault], skipped=[])])
    pending = [FollowUp.objects.get()]

    def conclude_first(execute, sql, *arguments):
        if pending and FollowUp._meta.db_table in sql:
            follow_ups.run([pending.pop()])
        return execute(sql, *arguments)

    with connection.execute_wrapper(conclude_first):
        page = author.page("/write/mine/edit/lab.md")
    assert "It has no rnad." in page and "No faults" not in page
