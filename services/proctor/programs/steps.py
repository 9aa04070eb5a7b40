"""Decides which commands install a program."""

import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from proctor.programs import python_project
from proctor.programs.files import text, under
from proctor.settings import DEFAULT_INSTALL
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor.archive import Files

_VERSION_FROM_GIT = re.compile(r"setuptools[-_]scm|hatch-vcs")
# High enough for any package that depends on the project.
_PRETENDED_VERSION = {"SETUPTOOLS_SCM_PRETEND_VERSION": "999.0.0"}


@dataclass(frozen=True)
class Step:
    command: str
    folder: str
    is_optional: bool = False  # a guess of ours, so the program may well work without it


def install_steps(app: App, files: Files, folder: str) -> list[Step]:
    lacks_package = posixpath.join(folder, "package.json") not in files
    is_skipped = not app.install or (app.install == DEFAULT_INSTALL and lacks_package)
    steps = [] if is_skipped else [Step(app.install, folder)]
    # A Python server is often at the top, with the npm project in a folder below.
    for each in dict.fromkeys(("", folder)) if app.detects_install else ():
        steps += _python_steps(under(files, each), each, app.needs_pytest)
    return steps


def build_variables(files: Files) -> dict[str, str]:
    """A snapshot has no git history, from which many projects take their version."""
    manifests = "".join(text(files, name) for name in ("pyproject.toml", "setup.py", "setup.cfg"))
    return _PRETENDED_VERSION if _VERSION_FROM_GIT.search(manifests) else {}


def _python_steps(files: Files, folder: str, needs_pytest: bool) -> Iterator[Step]:
    """What the tests need comes first, so that the program's own versions replace theirs."""
    for_tests, needed, is_package = list[str](), list[str](), False
    with contextlib.suppress(*python_project.MALFORMED):
        project = python_project.table(python_project.toml(files, "pyproject.toml"), "project")
        is_package = "scripts" in project or _is_package(files)
        needed = [each.strip() for each in project.get("dependencies", [])]
        needed += python_project.poetry_dependencies(files)
        for_tests = [each.strip() for each in _for_tests(files)]
    # A file with hashes cannot share a command with anything else.
    listed = ["-r", "requirements.txt"] if python_project.listed(files, "requirements.txt") else []
    commands = [*filter(None, (for_tests, needed, listed, ["-e", "."] if is_package else []))]
    if commands and needs_pytest:
        commands.append(["pytest"])  # last, so that it changes no version that the program chose
    for arguments in commands:
        yield Step(f"pip install {shlex.join(arguments)}", folder, is_optional=True)


def _is_package(files: Files) -> bool:
    # A setup.py may be any script, such as one that fills a database.
    is_for_pip = re.search(r"setuptools|distutils", text(files, "setup.py"))
    others = {path: entry for path, entry in files.items() if path != "setup.py"}
    return bool(is_for_pip) or python_project.is_package(others)


def _for_tests(files: Files) -> list[str]:
    purpose = python_project.purpose_of_tests(files)
    extras, paths, requirements = python_project.for_purpose(files, purpose)
    named = python_project.without_itself(files, requirements)
    named += python_project.for_extras(files, extras)
    return [*dict.fromkeys(named), *(word for path in paths for word in ("-r", path))]
