"""Reads a lab's Python without running it: to check it, show it, and notice when it changes."""

import ast
from functools import lru_cache

from labs.format.faults import Fault
from labs.format.schema import Lab

FILE = "experiments.py"
MARKS = ("inputs", "variant", "figure", "output")
FORBIDDEN_IMPORTS = {"worker", "webapp", "brrrlab"}


def faults(lab: Lab) -> list[Fault]:
    found = []
    for name, source in lab.files.items():
        if name.endswith(".py") and "/wrong/" not in name:
            found += _file_faults(name, source)
    if found or not lab.experiments:
        return found
    if FILE not in lab.files:
        return [Fault(FILE, 1, "this file is missing, and lab.md declares experiments")]
    marked = {
        (decorator, node.name)
        for node in _parse(lab.files[FILE]).body
        if isinstance(node, ast.FunctionDef)
        for decorator in map(ast.unparse, node.decorator_list)
    }
    for experiment in lab.experiments.values():
        if not any(decorator == f"{experiment.id}.inputs" for decorator, _ in marked):
            found.append(Fault(FILE, 1, f"no function is marked @{experiment.id}.inputs"))
        wanted = [(f"{experiment.id}.variant", name) for name in experiment.variants]
        wanted += [
            (f"{experiment.id}.figure", name) for name, own in experiment.figures.items() if not own.value
        ]
        wanted += [(f"{experiment.id}.output", name) for name in experiment.outputs]
        found += [
            Fault(FILE, 1, f"there is no function {name} marked @{mark}")
            for mark, name in wanted
            if (mark, name) not in marked
        ]
    return found


@lru_cache(maxsize=256)
def excerpt(lab: Lab, experiment: str, only: str = "") -> str:
    """The code that one experiment runs, as written. With `only`, that variant's and no other's."""
    lines = lab.files[FILE].split("\n")
    for node in _parse(lab.files[FILE]).body if only else []:
        if isinstance(node, ast.FunctionDef) and node.name != only and node.decorator_list:
            if ast.unparse(node.decorator_list[0]) == f"{experiment}.variant":
                place = slice(node.decorator_list[0].lineno - 1, node.end_lineno)
                lines[place] = [""] * len(lines[place])
    return excerpt_of("\n".join(lines), [experiment])


def excerpt_of(source: str, names: list[str]) -> str:
    """The definitions of `names`, and all that they use."""
    lines = source.split("\n")
    pieces = []
    for node in _statements(source, names):
        start = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])]) - 1
        while start and lines[start - 1].startswith("#"):
            start -= 1
        gap = "\n" if start and not lines[start - 1].strip() else ""
        pieces.append(gap + "\n".join(lines[start : node.end_lineno]))
    return "\n".join(pieces).strip()


def fingerprint(lab: Lab, experiment: str) -> list[object]:
    """The same code as plain data, without comments, docstrings or layout, alike on every Python."""
    helpers = [
        name for name in sorted(lab.files) if name.endswith(".py") and "/" not in name and name != FILE
    ]
    own = [_plain(node) for node in _statements(lab.files[FILE], [experiment])]
    return own + [_plain(_parse(lab.files[name])) for name in helpers]


def line_of_variant(lab: Lab, experiment: str, variant: str) -> int:
    for node in _parse(lab.files[FILE]).body:
        if isinstance(node, ast.FunctionDef) and node.name == variant and experiment in _defines(node):
            return node.lineno
    return 1


def top_level_names(source: str) -> set[str]:
    return {name for node in _parse(source).body for name in _defines(node)}


def names_reached(source: str, names: list[str]) -> set[str]:
    """The top-level names that these use, directly or not, and they themselves."""
    return {name for node in _statements(source, names) for name in _defines(node)}


def parameters_by_function(source: str) -> dict[str, ast.arguments]:
    """Of the top-level functions. A decorator may change what one takes, so those are left out."""
    functions = [node for node in _parse(source).body if isinstance(node, ast.FunctionDef)]
    return {node.name: node.args for node in functions if not node.decorator_list}


@lru_cache(maxsize=64)
def _parse(source: str) -> ast.Module:
    return ast.parse(source)


def _file_faults(name: str, source: str) -> list[Fault]:
    try:
        tree = _parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return [Fault(name, getattr(error, "lineno", None) or 1, getattr(error, "msg", str(error)))]
    found = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules = (
                [node.module or ""] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
            )
            for module in FORBIDDEN_IMPORTS & {module.split(".")[0] for module in modules}:
                found.append(Fault(name, node.lineno, f"a lab may not import {module}: use labs.authoring"))
    return found


def _statements(source: str, names: list[str]) -> list[ast.stmt]:
    """The top-level statements that these names reach, and those that merely act on import."""
    body = [node for node in _parse(source).body if not _is_docstring(node)]
    defined = {node: _defines(node) for node in body}
    needed, kept = set(names), set[ast.stmt]()
    while new := [node for node in body if node not in kept and (defined[node] or needed) & needed]:
        kept.update(new)
        needed |= {name.id for node in new for name in ast.walk(node) if isinstance(name, ast.Name)}
    return [node for node in body if node in kept]


def _defines(node: ast.stmt) -> set[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        marks = (ast.unparse(decorator).partition(".") for decorator in node.decorator_list)
        # A marked function is known by its experiment alone, so that each can have its own `eager`.
        return {owner for owner, _, mark in marks if mark in MARKS} or {node.name}
    if isinstance(node, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).split(".")[0] for alias in node.names} - {"*"}
    targets = (name for name in ast.walk(node) if isinstance(name, ast.Name))
    return {name.id for name in targets if isinstance(name.ctx, ast.Store)}


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _plain(node: object) -> object:
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # Python 3.12 adds empty pieces to f-strings.
        return [piece for piece in map(_plain, node.values) if piece != "''"]
    if isinstance(node, ast.AST):
        fields = {name: _plain(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    if isinstance(node, list):
        return [_plain(item) for item in node if not _is_docstring(item)]
    return node
