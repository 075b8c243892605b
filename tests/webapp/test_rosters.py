import csv
import dataclasses
import io
import json
import unicodedata
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.site import brrrlab
from webapp.rosters import people, tables

SAMPLES = Path(__file__).parents[1] / "samples/rosters"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())["files"]


def rows_of(name):
    text = (SAMPLES / name).read_bytes().decode(EXPECTED[name]["encoding"]).lstrip("\ufeff")
    return list(csv.reader(io.StringIO(text, newline=""), delimiter=EXPECTED[name]["separator"]))


def as_csv(rows, separator=",", encoding="utf-8", **style):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **style).writerows(rows)
    return text.getvalue().encode(encoding)


def as_xlsx(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes for this term"])
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    for cell in (cell for row in sheet.iter_rows() for cell in row if isinstance(cell.value, str)):
        if cell.value.isdecimal():
            cell.value, cell.number_format = int(cell.value), "0" * len(cell.value)
        else:
            cell.data_type = "s"
    book.save(file)
    return file.getvalue()


def found(raw, **options):
    return dataclasses.asdict(people.read(raw, **options))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_sample_gives_its_people(name):
    roster = found((SAMPLES / name).read_bytes())
    for key in ("people", "skipped", "problems", "encoding", "separator"):
        assert roster[key] == EXPECTED[name][key]


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize(
    "save",
    [
        as_xlsx,
        lambda rows: as_csv(rows, ";", "utf-8-sig"),
        lambda rows: as_csv(rows, "\t", "utf-16-le"),
        lambda rows: as_csv(rows, "|", "utf-16", quoting=csv.QUOTE_ALL, lineterminator="\r"),
        lambda rows: as_csv(
            [["Students, autumn term"], [], [cell.upper() for cell in rows[0]], [], *rows[1:]]
        ),
        lambda rows: b"sep=;\r\n" + as_csv([["", *reversed(row), ""] for row in rows], ";"),
        lambda rows: as_csv(
            [[unicodedata.normalize("NFD", f" {cell}\u00a0") for cell in row] for row in rows]
        ),
    ],
)
def test_saving_it_another_way_changes_nobody(name, save):
    assert found(save(rows_of(name)))["people"] == EXPECTED[name]["people"]


@pytest.mark.parametrize(
    ("family", "encoding"),
    [("Müller", "cp1252"), ("Éé Ødegård", "cp1252"), ("Müller Peña", "mac_roman"), ("欧阳", "gb18030")],
)
def test_an_encoding_is_guessed_and_said_to_be(family, encoding):
    roster = people.read(as_csv([["Last name", "Email"], [family, "a@example.edu"]], encoding=encoding))
    assert (roster.people[0].family, roster.encoding_is_a_guess) == (family, True)


def test_columns_and_encoding_can_be_chosen():
    raw = as_csv([["Кто", "Куда"], ["Иванова", "i@example.edu"]], encoding="cp1251")
    with pytest.raises(ValueError, match="say which column"):
        people.read(raw)
    roster = people.read(raw, "cp1251", {"family": "кто", "email": "2"})
    assert roster.people == [people.Person(family="Иванова", email="i@example.edu")]


@pytest.mark.parametrize(
    ("raw", "said"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not a table"),
        (b"PK\x03\x04 and no more", "not an .xlsx"),
        (b"Email\n" + b"a\n" * tables.MAX_ROWS, "20,000 rows"),
        (b"x" * (tables.MAX_BYTES + 1), "larger than"),
        (b'Name,Email\n"Ann,a@example.edu\nBo,b@example.edu\n', "quotation mark"),
    ],
    ids=["empty", "image", "archive", "long", "large", "quote"],
)
def test_what_is_no_roster_is_refused_with_the_cause(raw, said):
    with pytest.raises(ValueError, match=said):
        people.read(raw)


@given(st.lists(st.lists(st.text(st.characters(min_codepoint=32, codec="utf-8"), max_size=8), max_size=4)))
def test_every_row_is_accounted_for(rows):
    roster = people.read(as_csv([["First name", "Last name", "Username"], *rows]))
    dropped = [note for note in roster.problems if "not imported" in note.why]
    assert len(roster.people) + len(roster.skipped) + len(dropped) == len(rows)


def test_the_command_prints_json():
    printed = json.loads(brrrlab("roster", "preview", SAMPLES / "messy.csv", "--json").stdout)
    assert printed["problems"] == EXPECTED["messy.csv"]["problems"]


def test_a_footer_is_nobody_and_an_id_is_not_a_decimal():
    roster = people.read(b"Student ID,Last name,Lab 1\n412.0,Ada,9\nTotal,,9\n")
    assert roster.people == [people.Person(family="Ada", student_id="412")] and roster.skipped[0].row == 3
