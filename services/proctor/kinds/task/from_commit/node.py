"""Installs and tests a Node project."""

import json
import posixpath
import re
import shlex
from typing import Any

from proctor.errors import BadInput
from proctor.kinds.task.from_commit import node_runners
from proctor.kinds.task.from_commit.commit import Commit, folders_above
from proctor.kinds.task.from_commit.project import Project
from proctor.programs.files import text
from proctor_supervisor.archive import Files

_CONFIGURATION = (
    *("jest.config.*", "jest.setup.*", "setupTests.*", "vite.config.*", "vitest.*.*"),
    *(".mocharc*", "mocha.opts", "ava.config.*", "jasmine.json", "babel.config.*", ".babelrc*"),
)
# The rest of package.json stays as the agent left it, since a fix may have to change it.
_PACKAGE_KEYS = "scripts", "jest", "mocha", "ava", "babel"
_RESTORE_KEYS = """\
node -e '
const fs = require("fs");
const found = require("./package.json"), original = JSON.parse(process.argv[1]);
for (const key in original) found[key] = original[key] ?? undefined;
fs.writeFileSync("package.json", JSON.stringify(found, null, 2) + "\\n");
'"""
_PNPM_FOR_LOCKFILE = {"5": "7", "6": "8"}


def project(commit: Commit, tests: list[str], prefix: str) -> Project:
    """`prefix` is the folder in which to install a package manager."""
    folders = [each for each in folders_above(tests) if f"{each}package.json" in commit.before]
    folder, runner = _runner(commit.after, folders or [""], tests)
    # A workspace is installed from its top, which is where its lock file is.
    top = next((each for each in folders if _is_workspace(commit.before, each)), folder)
    old = _dependencies(commit.before, folder)
    added = [each for each in _dependencies(commit.after, folder) if each not in old]
    install = [f"cd {shlex.quote(top)}"] if top else []
    if folders:
        install += _install(commit, top, added, prefix)
    package, prepare = _package(commit.after, folder), []
    if package:
        keys = {key: package.get(key) for key in _PACKAGE_KEYS}
        prepare.append(f"{_RESTORE_KEYS} {shlex.quote(json.dumps(keys))} || exit")
    if _needs_build(commit.after, folder):
        # Whether a failed build matters is for the tests to say.
        place = shlex.quote(posixpath.relpath(f"/{folder}", f"/{top}"))
        install.append(f"(cd {place} && npm run build) || true")
        prepare.append("npm run build")
    prepare.append('PATH="$PWD/node_modules/.bin:$top/' + top + 'node_modules/.bin:$PATH"')
    return Project(
        language="node",
        folder=folder,
        install=install,
        configuration=_CONFIGURATION,
        prepare=prepare,
        command=runner.command,
        passed=runner.passed,
        failed=runner.failed,
        one_at_a_time=runner.one_at_a_time,
        added_dependencies=added,
    )


def _runner(files: Files, folders: list[str], tests: list[str]) -> tuple[str, node_runners.Runner]:
    for folder in folders:
        if runner := node_runners.in_scripts(_package(files, folder).get("scripts", {})):
            return folder, runner
    if all("node:test" in text(files, path) for path in tests):
        return folders[0], node_runners.RUNNERS["node"]
    known = [name for name in node_runners.RUNNERS if name not in ("node", "tsx")]
    for folder in folders:
        for name in known:
            if name in _package(files, folder).get("devDependencies", {}):
                return folder, node_runners.RUNNERS[name]
    raise BadInput(
        f"no package.json above its tests names a known runner: node:test, {', '.join(known)}"
    )


def _install(commit: Commit, top: str, added: list[str], prefix: str) -> list[str]:
    files = commit.before
    manager = f"npm install --global --prefix {prefix}"
    # Without a lock file, --before chooses the versions that the commit's author had.
    npm = f"npm install --no-save --legacy-peer-deps --before={commit.date}"
    if added:
        return [f"{npm} {shlex.join(added)}"]
    if lock := re.match(r"lockfileVersion: \W?(\d+)", text(files, f"{top}pnpm-lock.yaml")):
        named = re.match(r"pnpm@([\d.]+)", _package(files, top).get("packageManager", ""))
        version = named[1] if named else _PNPM_FOR_LOCKFILE.get(lock[1], "10")
        return [f"{manager} pnpm@{version}", f"{prefix}/bin/pnpm install --frozen-lockfile"]
    if "yarn lockfile v1" in text(files, f"{top}yarn.lock"):
        return [f"{manager} yarn@1", f"{prefix}/bin/yarn install --pure-lockfile --ignore-engines"]
    if f"{top}package-lock.json" in files:
        return [f"npm ci || {npm}"]  # `npm ci` refuses a lock file that is out of date
    return [npm]


def _is_workspace(files: Files, folder: str) -> bool:
    return "workspaces" in _package(files, folder) or f"{folder}pnpm-workspace.yaml" in files


def _needs_build(files: Files, folder: str) -> bool:
    """Says whether the package's entry point is a file that its build makes."""
    package = _package(files, folder)
    entry = package.get("main") or package.get("exports") or package.get("bin") or ""
    while isinstance(entry, dict):
        entry = next(iter(entry.values()), "")
    path = posixpath.normpath(f"{folder}{entry}")
    is_tracked = any(path + ending in files for ending in ("", ".js", "/index.js"))
    return bool(entry) and "build" in package.get("scripts", {}) and not is_tracked


def _dependencies(files: Files, folder: str) -> list[str]:
    package = _package(files, folder)
    versions = package.get("devDependencies", {}) | package.get("dependencies", {})
    return [f"{name}@{version}" for name, version in versions.items()]


def _package(files: Files, folder: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text(files, f"{folder}package.json") or "{}"))
    except (ValueError, TypeError) as error:
        raise BadInput(f"its {folder}package.json is not a JSON object: {error}") from error
