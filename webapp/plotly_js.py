"""Serves plotly.js out of the `plotly` package, under a name that browsers may cache for ever."""

from collections.abc import Iterator
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import Any

from django.contrib.staticfiles.finders import BaseFinder
from django.core.files.storage import FileSystemStorage


@cache
def static_name() -> str:
    return f"plotly-{metadata.version('plotly')}.min.js"


class _Storage(FileSystemStorage):
    def path(self, name: str) -> str:
        spec = util.find_spec("plotly")
        assert spec and spec.origin
        return str(Path(spec.origin).parent / "package_data/plotly.min.js")


class PlotlyFinder(BaseFinder):
    def find(self, path: str, find_all: bool = False, **kwargs: Any) -> Any:
        if path != static_name():
            return []
        return [_Storage().path(path)] if find_all else _Storage().path(path)

    def list(self, ignore_patterns: Any) -> Iterator[tuple[str, FileSystemStorage]]:
        yield static_name(), _Storage()
