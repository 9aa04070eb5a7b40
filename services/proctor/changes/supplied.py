"""Decides which files in a user's own folder are the program, and which are left out.

In an agent's snapshot, a name is enough to mark a file as generated. A user's `build/` or
`access.log` may well be source. So here a file is kept if it is committed or does not look
generated.
"""

import contextlib
import fnmatch
import itertools
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from proctor.changes import git
from proctor.display import printable
from proctor.scratch import spool_folder
from proctor_supervisor import snapshot
from proctor_supervisor.archive import MAX_BYTES, ArchiveError, Entry, Files
from proctor_supervisor.snapshot import join

_NEVER_SOURCE = snapshot.HISTORY | snapshot.CACHES | {".DS_Store"}
_DATA_FOLDERS = {
    *("fixtures", "__fixtures__", "testdata", "test_data", "test-data"),
    *("vendor", "vendored", "_vendor", "third_party", "third-party"),
}
_LOG = re.compile(r".*\.log(\.\d+)?", re.S)
_TOOL_LOG = re.compile(r"((p?npm|yarn|vite|dev|server|build|install|debug)[-_.]?)+(error)?\.log")
_BUILT_BY = {"target": ("Cargo.toml", "pom.xml"), "build": ("build.gradle",)}
_MAX_NAMES = 5000


@dataclass(frozen=True)
class Supplied:
    files: Files
    left_out: list[str]

    @property
    def is_unusual(self) -> bool:
        """Whether the program has a file or folder that is named like a tool's output."""
        return snapshot.program(self.files) != self.files


def from_folder(folder: Path) -> Supplied:
    """Raises ArchiveError."""

    def read(path: str) -> bytes:
        with contextlib.suppress(OSError):
            if (folder / path).is_file():
                return (folder / path).read_bytes()
        return b""

    def names_in(path: str) -> Collection[str]:
        with contextlib.suppress(OSError):
            if not (folder / path).is_symlink():
                return os.listdir(folder / path)  # noqa: PTH208 (only the names are wanted)
        return ()

    def taken(committed: Iterable[str]) -> Supplied:
        rules = _Rules(read, names_in, committed)
        return Supplied(spool_folder(folder, rules), sorted(rules.left_out))

    committed = _tracked(folder.resolve())
    try:
        return taken(committed)
    except ArchiveError:
        if not committed:
            raise
        return taken(())  # committed dependencies may be what does not fit


def _tracked(folder: Path) -> list[str]:
    """Returns the folder's files that the nearest git repository at or above it tracks."""
    for top in (folder, *folder.parents):
        with contextlib.suppress(OSError):
            repository = top / ".git"
            if repository.is_file():  # in a worktree or a submodule, it names the repository
                repository = (
                    top / os.fsdecode(repository.read_bytes()).removeprefix("gitdir:").strip()
                )
            if (repository / "index").is_file():
                prefix = "".join(f"{name}/" for name in folder.relative_to(top).parts)
                paths = git.paths_in_index((repository / "index").read_bytes())
                return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]
    return []


def from_changed_folder(folder: Path, before: Files) -> Supplied:
    """Reads a folder, and treats the files that are new since `before` as an agent's work."""
    rules = snapshot.SkipGenerated(before)
    left_out: list[str] = []

    def skip(parent: str, names: Collection[str]) -> set[str]:
        skipped = rules(parent, names)
        left_out.extend(printable(join(parent, name)) for name in skipped)
        return skipped

    return Supplied(spool_folder(folder, skip), sorted(left_out))


def from_files(files: Files) -> Supplied:
    def read(path: str) -> bytes:
        return files.get(path, Entry()).read(MAX_BYTES)

    children = snapshot.children_of(files)
    rules = _Rules(read, children.__getitem__, git.paths_in_index(read(".git/index")))
    return Supplied(snapshot.without(files, rules), sorted(rules.left_out))


class _Rules:
    """A `Skip` callback that records the paths that it leaves out."""

    def __init__(
        self,
        read: Callable[[str], bytes],
        names_in: Callable[[str], Collection[str]],
        committed: Iterable[str],
    ) -> None:
        self.left_out: list[str] = []
        self._read, self._names_in = read, names_in
        self._committed = snapshot.children_of(committed)
        self._only_committed: set[str] = set()

    def __call__(self, folder: str, names: Collection[str]) -> set[str]:
        if folder in self._only_committed:
            generated_names = set(names)
        else:
            candidates = snapshot.generated(folder, names)
            generated_names = {
                name for name in candidates if not self._is_source(folder, name, names)
            }
        kept = generated_names.intersection(self._committed[folder]) - _NEVER_SOURCE
        self._only_committed.update(join(folder, name) for name in kept)
        skipped = generated_names - kept
        self.left_out += [printable(join(folder, name)) for name in skipped]
        return skipped

    def _is_source(self, folder: str, name: str, beside: Collection[str]) -> bool:
        path, at_top = join(folder, name), snapshot.is_project(folder, beside)
        if name in _NEVER_SOURCE or "pyvenv.cfg" in beside:
            return False
        if _LOG.fullmatch(name):
            is_where_logs_go = at_top or PurePosixPath(folder).name in ("log", "logs")
            return not (is_where_logs_go and (_TOOL_LOG.fullmatch(name) or self._is_ignored(path)))
        if name in snapshot.BUILD_OUTPUT and "__init__.py" in self._names_in(path):
            return True
        if self._is_ignored(path):
            return False
        if not _DATA_FOLDERS.isdisjoint(folder.split("/")):
            return True
        if name in snapshot.BUILD_OUTPUT - snapshot.ALWAYS_OUTPUT:
            return not self._looks_built(folder, name)
        return name in snapshot.COVERAGE and not at_top and not self._names_in(path)

    def _looks_built(self, folder: str, name: str) -> bool:
        path = join(folder, name)
        inside = list(itertools.islice(self._names_below(path), _MAX_NAMES))
        if any(map(snapshot.OUTPUT_MARKER.fullmatch, inside)):
            return True
        if "index.html" in self._names_in(path) or any(
            self._read(join(folder, manifest)) for manifest in _BUILT_BY.get(name, ())
        ):
            return True
        if set(self._names_in(path)) == {"lib"} and any(each.endswith(".py") for each in inside):
            return True  # as setuptools leaves it
        settings = self._read(join(folder, "tsconfig.json"))
        return bool(re.search(rb'"outDir"\s*:\s*"(\./)?%s["/]' % name.encode(), settings))

    def _names_below(self, top: str) -> Iterator[str]:
        folders = [top]
        for folder in folders:
            names = sorted(set(self._names_in(folder)) - _NEVER_SOURCE)
            yield from names
            folders += [join(folder, name) for name in names]

    def _is_ignored(self, path: str) -> bool:
        """Applies simple patterns from the `.gitignore` files above. The last match wins."""
        parts, is_ignored = path.split("/"), False
        for depth in range(len(parts)):
            listing = self._read("/".join([*parts[:depth], ".gitignore"]))
            for line in os.fsdecode(listing).splitlines():
                pattern = line.strip().removeprefix("!").removeprefix("**/").rstrip("/")
                subject = "/".join(parts[depth:]) if "/" in pattern else parts[-1]
                if fnmatch.fnmatchcase(subject, pattern.removeprefix("/")):
                    is_ignored = not line.startswith("!")
        return is_ignored
