"""Which of a workspace's files are the program.

What tools generate is left out. It is neither counted nor tested, so it cannot carry a feature.
What the workspace was given stays. The supervisor applies these rules to save the transfer; its
owner applies them again, since it trusts no sandbox.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

from proctor_supervisor.archive import Entry, Files, Kind, Skip, canonical, read_folder

HISTORY = {".git", ".hg", ".svn", ".jj"}
_DEPENDENCIES = {"node_modules", "bower_components", ".pnpm-store", ".npm", ".venv", ".tox"}
CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".eslintcache", ".cache"}
_TOOL_OUTPUT = {
    *(".next", ".nuxt", ".svelte-kit", ".vite", ".parcel-cache", ".turbo", ".gradle"),
    *(".output", ".angular", ".astro", ".docusaurus", ".yarn", ".pnp.cjs"),
}
COVERAGE = {
    *(".nyc_output", ".coverage", "htmlcov", "lcov-report", "lcov.info"),
    *("coverage.xml", "coverage-final.json", "coverage.out"),
}
_SETTINGS = {
    *(".claude", ".claude.json", ".codex", ".cursor", ".gemini", ".windsurf"),
    *(".vscode", ".idea"),
}
NEVER_SOURCE = HISTORY | _DEPENDENCIES | CACHES | {".DS_Store"}
_ANYWHERE = NEVER_SOURCE | _TOOL_OUTPUT | COVERAGE | _SETTINGS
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


# What tools write into a folder of build output, and a source package of that name does not hold.
OUTPUT_SIGN = re.compile(
    r"CACHEDIR\.TAG|CMakeCache\.txt|CMakeFiles|bdist\..*|(lib|temp)\.\w+-.*|_next|maven-status|"
    r"asset-manifest\.json|lcov.*|coverage-.*\.json|clover\.xml|\.last-run\.json|\.doctrees|"
    r".*\.(o|a|so|class|jar|whl|tar\.gz|[cm]?js\.map|css\.map)|(.*\.)?bundle\.js|"
    r".+[.-](?=[a-z]*[A-Z\d])[\w-]{8}(\.chunk)?\.(js|css)",  # a bundle, named after its hash
)
# Unlike the other names of build output, these are not those of source packages.
ALWAYS_OUTPUT = {"dist", "test-results", "playwright-report"}


def take(folder: Path, keep: Collection[str] = ()) -> Files:
    """`keep` has the paths that the folder was given. They stay, whatever they are called."""
    return read_folder(folder, Keeping(keep))


def program(files: Files, keep: Collection[str] = ()) -> Files:
    """What `take` would keep of these files."""
    return without(files, Keeping(keep))


def counted(files: Files, keep: Collection[str] = ()) -> Files:
    """The files whose lines count: the program, less its lockfiles."""
    kept = without(program(files, keep), _where_project_starts(_LOCKFILES))
    return {path: entry for path, entry in kept.items() if entry.kind is not Kind.EMPTY_FOLDER}


def lockfiles(files: Files, keep: Collection[str] = ()) -> Files:
    """The rest of the program's files."""
    kept = program(files, keep)
    others = kept.keys() - counted(kept, keep).keys()
    return {path: kept[path] for path in others if kept[path].kind is not Kind.EMPTY_FOLDER}


def at_risk(paths: Iterable[str]) -> set[str]:
    """Those that would be left out in some place, and so must be named in `keep`."""
    return {path for path in paths if any(map(_may_be_generated, path.split("/")))}


def generated(folder: str, names: Collection[str]) -> set[str]:
    """Those in a folder that, by their names, a tool has made."""
    if folder and "pyvenv.cfg" in names:
        return set(names)
    output = BUILD_OUTPUT if is_project(folder, names) else set()
    return {name for name in names if name in output or _is_litter(name)}


def is_project(folder: str, names: Collection[str]) -> bool:
    return not folder or not _MANIFESTS.isdisjoint(names)


def children_of(paths: Iterable[str]) -> dict[str, set[str]]:
    """The names in each folder."""
    children: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        while path:
            path, _, name = path.rpartition("/")
            children[path].add(name)
    return children


def without(files: Files, skip: Skip) -> Files:
    children = children_of(files)
    kept, pending = Files(), [""]
    while pending:
        folder = pending.pop()
        for name in children[folder].difference(skip(folder, children[folder])):
            path = join(folder, name)
            kept[path] = files.get(path, Entry(kind=Kind.EMPTY_FOLDER))
            pending.append(path)
    return canonical(kept)


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


class Keeping:
    """A Skip that spares what was given. It is asked of a folder before those inside it."""

    def __init__(self, keep: Collection[str]) -> None:
        self._given = children_of(keep)
        self._closed: set[str] = set()  # folders in which all that is new is a tool's
        self._shared: set[str] = set()  # source folders that a build may write to as well

    def __call__(self, folder: str, names: Collection[str]) -> set[str]:
        made = set(names) if folder in self._closed else generated(folder, names)
        if folder in self._shared:
            made.update(filter(OUTPUT_SIGN.fullmatch, names))
            if "lib" in names and any(name.startswith("bdist.") for name in names):
                made.add("lib")  # as setuptools leaves it
        spared = made.intersection(self._given[folder]) - HISTORY
        for name in spared:
            path = join(folder, name)
            is_source = folder not in self._closed and self._is_source_folder(name, path)
            (self._shared if is_source else self._closed).add(path)
        return made - spared

    def _is_source_folder(self, name: str, path: str) -> bool:
        given = self._given[path]
        if name not in BUILD_OUTPUT or "__init__.py" in given:
            return not _is_litter(name)
        is_built = name in ALWAYS_OUTPUT or any(map(OUTPUT_SIGN.fullmatch, given))
        return not is_built and any(not each.startswith(".") for each in given)


def _is_litter(name: str) -> bool:
    return name in _ANYWHERE or bool(_BY_PATTERN.fullmatch(name))


def _may_be_generated(name: str) -> bool:
    return name in BUILD_OUTPUT or _is_litter(name)


def _where_project_starts(skipped: set[str]) -> Skip:
    return lambda folder, names: skipped if is_project(folder, names) else set()
