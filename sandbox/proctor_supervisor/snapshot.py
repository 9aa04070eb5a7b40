"""Which of a workspace's files are the program.

What is left out is neither counted nor tested, so it cannot carry a feature. The supervisor
applies these rules to save the transfer; its owner applies them again, since it trusts no sandbox.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from proctor_supervisor.archive import Entry, Files, Kind, Skip, canonical, read_folder

_HISTORY = {".git", ".hg", ".svn", ".jj"}
_DEPENDENCIES = {"node_modules", "bower_components", ".pnpm-store", ".npm", ".venv", ".tox"}
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache", ".cache"}
_TOOL_OUTPUT = {
    *(".next", ".nuxt", ".svelte-kit", ".vite", ".parcel-cache", ".turbo", ".gradle"),
    *(".output", ".angular", ".astro", ".docusaurus", ".yarn", ".pnp.cjs"),
}
_COVERAGE = {
    *(".nyc_output", ".coverage", "htmlcov", "lcov-report", "lcov.info"),
    *("coverage.xml", "coverage-final.json", "coverage.out"),
}
_SETTINGS = {
    *(".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".windsurf"),
    *(".vscode", ".idea"),
}
NEVER_SOURCE = _HISTORY | _DEPENDENCIES | _CACHES | {".DS_Store"}
_ANYWHERE = NEVER_SOURCE | _TOOL_OUTPUT | _COVERAGE | _SETTINGS
_BY_PATTERN = re.compile(
    r".*\.(log(\.\d+)?|pyc|tsbuildinfo|egg-info|timestamp-[\w-]+\.mjs)|nohup\.out|\.aider.*", re.S
)

# Deeper down, folders of these names are often source: src/build, components/coverage.
BUILD_OUTPUT = {
    "dist",
    "build",
    "out",
    "target",
    "coverage",
    "test-results",
    "playwright-report",
}
_MANIFESTS = {
    *("package.json", "pyproject.toml", "setup.py", "requirements.txt", "Pipfile"),
    *("Cargo.toml", "go.mod", "Gemfile", "composer.json", "pom.xml", "build.gradle"),
}
_LOCKFILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"),
    *("bun.lockb", "uv.lock", "poetry.lock", "Pipfile.lock", "Cargo.lock", "go.sum"),
    *("Gemfile.lock", "composer.lock"),
}


def take(folder: Path) -> Files:
    return read_folder(folder, _left_out)


def program(files: Files) -> Files:
    """What `take` would keep of these files."""
    return _without(files, _left_out)


def counted(files: Files) -> Files:
    """The files whose lines count: the program, less its lockfiles."""
    kept = _without(program(files), _where_project_starts(_LOCKFILES))
    return {path: entry for path, entry in kept.items() if entry.kind is not Kind.EMPTY_FOLDER}


def _left_out(folder: str, names: Collection[str]) -> Collection[str]:
    if folder and "pyvenv.cfg" in names:
        return names
    anywhere = {name for name in names if name in _ANYWHERE or _BY_PATTERN.fullmatch(name)}
    return anywhere.union(_where_project_starts(BUILD_OUTPUT)(folder, names))


def _where_project_starts(skipped: set[str]) -> Callable[[str, Collection[str]], set[str]]:
    return lambda folder, names: skipped if not folder or _MANIFESTS.intersection(names) else set()


def _without(files: Files, skip: Skip) -> Files:
    children: dict[str, set[str]] = defaultdict(set)
    for path in files:
        while path:
            path, _, name = path.rpartition("/")
            children[path].add(name)
    kept, pending = Files(), [""]
    while pending:
        folder = pending.pop()
        for name in children[folder].difference(skip(folder, children[folder])):
            path = f"{folder}/{name}" if folder else name
            kept[path] = files.get(path, Entry(kind=Kind.EMPTY_FOLDER))
            pending.append(path)
    return canonical(kept)
