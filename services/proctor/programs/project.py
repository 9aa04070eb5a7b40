"""Finds a program's folder, and decides whether it needs Python or a current version of Node."""

import json
import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from proctor import changes
from proctor.display import one_line, printable
from proctor.errors import ProctorError
from proctor.programs.files import MAX_MANIFEST_BYTES
from proctor.v1.benchmark_pb2 import App, TestPlan
from proctor_supervisor.archive import Files

USES_NPM = re.compile(r"\b(npm|npx|yarn|pnpm)\b")
_FOR_NODE = re.compile(r"(^|/)package\.json$|\.[cm]?[jt]sx?$")
_FOR_PYTHON = re.compile(r"(^|/)(requirements[^/]*\.txt|pyproject\.toml)$|\.py$")
_USES_PYTHON = re.compile(r"\b(pip3?|python|pytest)\b")  # every sandbox has a plain python3


class SeveralProjects(ProctorError):
    """The program has several npm projects, and none above the others."""


def uses_python(app: App, files: Files, more_commands: Iterable[str] = ()) -> bool:
    if not files and not USES_NPM.search(app.start):
        return True  # it is yet to be written, in a language of the agent's choice
    commands = app.install, app.start, *more_commands
    return any(map(_USES_PYTHON.search, commands)) or any(map(_FOR_PYTHON.search, files))


def needs_current_node(plan: TestPlan, files: Files) -> bool:
    """A benchmark's stored programs pin their packages, and run on an older Node too."""
    uses_node = any(map(_FOR_NODE.search, files))
    return uses_node and changes.fingerprint(files) not in plan.scripted_fingerprints


def program_folder(app: App, files: Files) -> str:
    if USES_NPM.search(app.start):
        return find_project(files)
    # If npm does not start the program, a package may be only one part of it. So the package's
    # folder is used only if there is nothing beside it.
    tops = {path.partition("/")[0] for path in files if not re.match(r"(?i)\.|readme", path)}
    if USES_NPM.search(app.install) and len(tops) == 1 and f"{min(tops)}/package.json" in files:
        return find_project(files)
    return ""


def find_project(files: Files) -> str:
    """Returns the topmost folder with a startable package, or else any package or server.js."""
    paths = [path for path in map(PurePosixPath, files) if str(path) == printable(str(path))]
    packages = [path for path in paths if path.name == "package.json"]
    servers = [path for path in paths if path.name == "server.js"]
    startable = [
        package
        for package in packages
        if _has_start_script(files[str(package)].read(MAX_MANIFEST_BYTES))
        or package.with_name("server.js") in servers
    ]
    if not (candidates := startable or packages or servers):
        return ""
    depth = min(len(path.parts) for path in candidates)
    folders = ["/".join(path.parts[:-1]) for path in candidates if len(path.parts) == depth]
    if folders[1:]:
        names = one_line(", ".join(folders))
        raise SeveralProjects(f"it has no package.json above {names}")
    return folders[0]


def _has_start_script(package: bytes) -> bool:
    try:
        return bool(json.loads(package)["scripts"]["start"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False
