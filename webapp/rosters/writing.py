"""Writes a table back as it came, with some cells changed."""

import csv
import io
import re

from webapp.rosters.tables import BOMS, Table


def never_a_formula(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula. A negative number or a lone dash is harmless."""
    if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) and not re.fullmatch(r"-[\d.,]*", cell):
        return f"'{cell}"
    return cell


def with_cells(raw: bytes, table: Table, cells: dict[tuple[int, int], float | str]) -> bytes:
    if table.encoding == "xlsx":
        return _workbook(raw, table, cells)
    rows, original = (
        [[str(never_a_formula(cell)) for cell in row] for row in table.rows],
        raw.decode(table.encoding),
    )
    commas, points = (
        sum(bool(re.fullmatch(rf"\d+\{mark}\d\d?", cell)) for row in rows for cell in row) for mark in ",."
    )
    comma = commas > points or (commas == points == 0 and table.separator == ";")
    for (row, column), value in cells.items():
        rows[row] += [""] * (column + 1 - len(rows[row]))
        rows[row][column] = (
            value if isinstance(value, str) else f"{value:.2f}".replace(".", "," if comma else ".")
        )
    first = re.split(r"[\r\n]", original.lstrip("\ufeff"), maxsplit=1)[0]
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=table.separator,
        lineterminator="\r\n" if "\r\n" in original else "\n",
        quoting=csv.QUOTE_ALL
        if first.startswith('"') and f'"{table.separator}"' in first
        else csv.QUOTE_MINIMAL,
    )
    if first.strip('"').startswith("sep="):
        text.write(first + writer.dialect.lineterminator)
        del rows[0]
    writer.writerows(rows)
    bom = next((bom for bom in BOMS if raw.startswith(bom)), b"")
    return bom + text.getvalue().encode(BOMS.get(bom, table.encoding))


def _workbook(raw: bytes, table: Table, cells: dict[tuple[int, int], float | str]) -> bytes:
    import openpyxl

    book, saved = openpyxl.load_workbook(io.BytesIO(raw)), io.BytesIO()
    for (row, column), value in cells.items():
        book.worksheets[table.sheet].cell(row + 1, column + 1, value)
    book.save(saved)
    return saved.getvalue()
