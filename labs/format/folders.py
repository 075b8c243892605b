"""Finds lab folders and reads their files as text. `pictures` says how a bitmap is held as text."""

import codecs
import os
import re
from pathlib import Path
from urllib.parse import unquote

from brrrlab.core.errors import UserError
from labs.format import pictures
from labs.format.faults import Fault, LabError

CATALOG = Path(__file__).parents[1] / "catalog"
UNRECORDED = Path(__file__).parents[1] / "unrecorded"
TEMPLATE = Path(__file__).parents[1] / "template"
SUFFIXES = (".md", ".py", ".svg")
NAME_ON_A_SITE = r"^[a-z][a-z0-9-]{0,49}\Z"
MAX_FILES = 200
MAX_BYTES = 1_000_000
ADDED_LATER = frozenset("cuda data flash matmul parallel profiling project serving triton".split())
"""The built-in labs that the first release lacked. A site may have given these names to labs of its own."""


def built_in() -> dict[str, Path]:
    return _labs_in(CATALOG)


def unrecorded() -> dict[str, Path]:
    """Labs that no GPU has run yet. A site offers them only if BRRRLAB_LAB_FOLDERS names their folder."""
    return _labs_in(UNRECORDED)


def _labs_in(folder: Path) -> dict[str, Path]:
    return {file.parent.name: file.parent for file in sorted(folder.glob("*/lab.md"))}


def extra() -> list[Path]:
    """The folders named in BRRRLAB_LAB_FOLDERS. Each is a lab, or holds labs."""
    named = os.environ.get("BRRRLAB_LAB_FOLDERS", "").split(os.pathsep)
    paths = [Path(name).expanduser().resolve() for name in named if name]
    # A site may name one lab that had no recording, and that has since joined the course.
    moved = {UNRECORDED.resolve() / slug for slug in ADDED_LATER}
    return [path for path in paths if path not in moved]


def installed() -> dict[str, Path]:
    labs = built_in()
    for folder in extra():
        files = [*folder.glob("lab.md")] or sorted(folder.glob("*/lab.md"))
        if not folder.is_dir():
            raise UserError(f"BRRRLAB_LAB_FOLDERS names {folder}, which is not a folder.")
        for lab in (file.parent for file in files):
            takes_precedence = lab.name in ADDED_LATER and labs[lab.name].parent == CATALOG
            is_taken = lab.name in labs and not takes_precedence
            if is_taken or not re.fullmatch(r"[\w-]{1,60}", lab.name, re.ASCII):
                raise UserError(
                    f"Rename {lab}: a lab needs a name of its own, of letters, digits and hyphens."
                )
            labs[lab.name] = lab
    return labs


def find(slug_or_folder: str) -> Path:
    labs = installed()
    if slug_or_folder in labs:
        return labs[slug_or_folder]
    if (Path(slug_or_folder) / "lab.md").is_file():
        return Path(slug_or_folder).resolve()
    raise UserError(
        f"There is no lab called {slug_or_folder}, and no folder of that name with a lab.md. "
        f"The built-in labs are: {', '.join(labs)}."
    )


def read(folder: Path, unused_bitmaps: bool = False) -> dict[str, str]:
    """A bitmap that lab.md does not name is no part of the lab, and does not change its version."""
    files = _read_texts(folder)
    used, unused = _bitmaps(folder, files.get("lab.md", ""))
    room_bytes = pictures.MAX_TOTAL_BYTES
    for name in used + unused if unused_bitmaps else used:
        size_bytes = (folder / name).stat().st_size
        # One that does not fit must not stop the lab from loading. `bitmaps_left_out` reports it.
        if size_bytes <= min(room_bytes, pictures.MAX_BYTES) and len(files) < MAX_FILES:
            files[name] = pictures.to_text((folder / name).read_bytes())
            room_bytes -= size_bytes
    return files


def bitmaps_left_out(folder: Path, files: dict[str, str]) -> list[Fault]:
    """Those that lab.md names, and for which `read` had no room."""
    faults = []
    for name in _bitmaps(folder, files.get("lab.md", ""))[0]:
        if name not in files:
            size_bytes = (folder / name).stat().st_size
            faults.append(Fault(name, 1, f"this has {size_bytes:,} bytes. {pictures.LIMITS}"))
    return faults


def require_room(files: dict[str, str]) -> None:
    """The limits of `read`, for files that are not on disk."""
    text_bytes = bitmap_bytes = 0
    for name, text in files.items():
        if pictures.is_bitmap(name):
            bitmap_bytes += pictures.size_bytes(text)
        else:
            text_bytes += len(text.encode())
    if len(files) > MAX_FILES or text_bytes > MAX_BYTES:
        raise UserError(f"A lab may hold {MAX_FILES} files, and {MAX_BYTES:,} bytes of text and SVG at most.")
    if bitmap_bytes > pictures.MAX_TOTAL_BYTES:
        raise UserError(f"The lab has no room for that picture. {pictures.LIMITS}")


def _bitmaps(folder: Path, lab_text: str) -> tuple[list[str], list[str]]:
    """The names of those that the text mentions, and of the rest."""
    used, unused = [], []
    plain_text = unquote(lab_text)  # A link writes a space as %20.
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if not pictures.is_bitmap(name) or "/." in f"/{name}" or path.is_symlink() or not path.is_file():
            continue
        if re.search(rf"(\]\(|\]:)\s*<?(\./)?{re.escape(name)}", plain_text):
            used.append(name)
        else:
            unused.append(name)
    return used, unused


def _read_texts(folder: Path) -> dict[str, str]:
    files: dict[str, str] = {}
    total_bytes = 0
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        if path.suffix not in SUFFIXES or "/." in f"/{name}" or path.is_dir():
            continue
        if path.is_symlink():
            raise LabError(Fault(name, 1, "a lab may not hold links: copy the file in"))
        total_bytes += path.stat().st_size
        if len(files) == MAX_FILES or total_bytes > MAX_BYTES:
            raise LabError(
                Fault(name, 1, f"a lab may hold {MAX_FILES} files and {MAX_BYTES:,} bytes at most")
            )
        files[name] = decode(path.read_bytes(), name)
        if "\0" in files[name]:
            line = files[name].partition("\0")[0].count("\n") + 1
            raise LabError(Fault(name, line, "there is a null character here, which text does not have"))
    return files


def decode(raw: bytes, name: str) -> str:
    """The same text whichever editor saved it: with or without a BOM, with any line ending."""
    utf16 = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = raw.decode("utf-16" if utf16 else "utf-8")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise LabError(Fault(name, line, "this is not UTF-8: save the file again as UTF-8")) from None
    return clean(text)


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def decode_python(raw: bytes, name: str) -> str:
    """Like `decode`, but bytes of another encoding are let through where they are only in comments."""
    try:
        return decode(raw, name)
    except LabError:
        text = clean(raw.decode("utf-8", errors="replace"))
        if any("\ufffd" in line.partition("#")[0] for line in text.split("\n")):
            raise
        return text
