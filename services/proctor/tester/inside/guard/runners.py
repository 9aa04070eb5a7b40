"""Keeps the program from replacing pytest and unittest, or overruling their results."""

from __future__ import annotations

import os
import sys

from . import origins

# Reasons not to set the completion flag even if the runner exits with 0. The pytest plugin updates
# them.
objections: set[str] = set()
UNFINISHED = "pytest has not finished its session"
_RUNS_NO_TEST = {"--version", "-V", "--help", "-h", "--markers"}


class _RealRunners:
    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in origins.RUNNER_PACKAGES:
            return None
        from importlib.machinery import PathFinder

        return PathFinder.find_spec(name, [p for p in sys.path if not origins.is_programs(p)])


def named(kind: str, target: str) -> str:
    """Returns the test runner that Python was asked to run, or ""."""
    if kind == "module" and target in ("pytest", "unittest"):
        return target
    is_script = kind == "file" and os.path.basename(target) in ("pytest", "py.test")
    return "pytest" if is_script else ""


def prepare(runner: str) -> None:
    sys.meta_path.insert(0, _RealRunners())  # type: ignore[arg-type]
    # The program's own tests are left to its own settings.
    if (
        runner == "pytest"
        and not _RUNS_NO_TEST.intersection(sys.argv)
        and _runs_the_checkers_tests()
    ):
        objections.add(UNFINISHED)
        sys.argv[1:1] = ["-p", f"{__package__}.pytest_plugin"]


def _runs_the_checkers_tests() -> bool:
    paths = [word.partition("::")[0] for word in sys.argv[1:] if not word.startswith("-")]
    if any(origins.is_inside(path, origins.TESTS) for path in [*paths, "."]):
        return True
    names = {os.path.basename(path) for path in origins.files_in(origins.TESTS)}
    copies = (p for p in origins.files_in(origins.WORKSPACE) if os.path.basename(p) in names)
    return any(path.endswith(".py") and origins.is_checkers(path) for path in copies)
