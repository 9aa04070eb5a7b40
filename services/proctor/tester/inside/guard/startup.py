"""Keeps code that the program's install has planted from running as Python starts."""

from __future__ import annotations

import os
import site
import sys

from .origins import TESTS, WORKSPACE, is_inside, read

_WRITABLE = os.path.dirname(WORKSPACE), "/tmp", "/dev/shm"


class _DeferredLines:
    """Defers a .pth file's code until an import needs it, as with an editable install."""

    def __init__(self) -> None:
        self.lines: list[tuple[str, str]] = []

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if path or name == "org" or name in getattr(sys, "stdlib_module_names", ()):
            return None  # the standard library tries some imports that fail
        needed = [each for each in self.lines if name in each[1] or "editable" in each[1]]
        if not needed:
            return None
        self.lines = [each for each in self.lines if each not in needed]
        for sitedir, line in needed:  # noqa: B007 - some lines read `sitedir` from this frame
            exec(line)
        specs = (finder.find_spec(name, None) for finder in sys.meta_path if finder is not self)  # type: ignore[comparison-overlap]
        return next(filter(None, specs), None)


def _run_the_checkers_sitecustomize() -> None:
    for path in (os.path.join(folder, "sitecustomize.py") for folder in sys.path):
        if is_inside(path, TESTS) and os.path.exists(path):
            exec(compile(read(path), path, "exec"), {"__name__": "sitecustomize", "__file__": path})
            return


def keep_planted_code_out() -> None:
    deferred = _DeferredLines()
    add_package = site.addpackage

    def add_paths_only(sitedir: str, name: str, known_paths: set[str] | None) -> object:
        if not any(is_inside(sitedir, folder) for folder in _WRITABLE):
            return add_package(sitedir, name, known_paths)
        for line in os.fsdecode(read(os.path.join(sitedir, name))).splitlines():
            path = os.path.abspath(os.path.join(sitedir, line.rstrip()))
            if line.startswith(("import ", "import\t")):
                deferred.lines.append((sitedir, line))
            elif os.path.exists(path) and path not in sys.path:
                sys.path.append(path)
        return known_paths

    site.addpackage = add_paths_only  # type: ignore[assignment]
    site.execsitecustomize = _run_the_checkers_sitecustomize
    site.execusercustomize = lambda: None
    sys.meta_path.append(deferred)  # type: ignore[arg-type]
