"""Reads a commit and its parent from git. The work tree is never read or changed."""

import io
import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from proctor.display import one_line, output_tail
from proctor.errors import BadInput, NotReady
from proctor_supervisor.archive import MAX_BYTES, MAX_ENTRIES, Entry, Files, Kind

_KINDS = {b"100755": Kind.EXECUTABLE, b"120000": Kind.LINK}
_TRAILER = re.compile(
    r"([\w-]+ed(-[a-z]+)?-by|change-id|git-svn-id|pr-url|reviewed-on|cc): .*"
    r"|[\w-]+: .* <\S+@\S+>"
    r"|(fixes|closes|resolves|refs?|see|link):?( +([\w./-]*#\d+|https?://\S+|[A-Z]+-\d+)[,.]?)+"
    r"|\(cherry picked from .*|-{3,}|Merge (pull request|branch|remote-tracking) .*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Commit:
    repository: Path
    id: str
    parent: str
    message: str  # without trailers
    date: str
    tag: str  # the last release before the commit
    before: Files
    after: Files

    def changed(self) -> list[str]:
        paths = sorted(self.before.keys() | self.after.keys())
        return [path for path in paths if self.before.get(path) != self.after.get(path)]

    def patch(self, paths: Iterable[str]) -> bytes:
        """A rename becomes a deletion and an addition."""
        options = "-r", "--binary", "--no-renames", "--no-textconv", "--no-ext-diff"
        return _git(self.repository, "diff-tree", *options, self.parent, self.id, "--", *paths)


def read(folder: Path, revision: str) -> Commit:
    try:
        top = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel").removesuffix(b"\n")))
    except BadInput as error:
        raise BadInput(f"{folder} is not in a git repository ({error})") from error
    try:
        named = _text(top, "rev-parse", "--verify", "--end-of-options", revision)
        id, *parents = _text(top, "rev-list", "--parents", "-1", f"{named}^{{commit}}").split()
    except (BadInput, ValueError) as error:
        raise BadInput(f"there is no commit '{one_line(revision)}' in {top}") from error
    if not parents:
        is_shallow = _text(top, "rev-parse", "--is-shallow-repository") == "true"
        hint = ". This clone is shallow, so run `git fetch --unshallow`" if is_shallow else ""
        raise BadInput(f"commit {id[:7]} has no parent for the task to start from{hint}")
    parent = parents[0]
    log = "log", "--no-show-signature", "--encoding=UTF-8"
    # A merge's own message says little, so those of the merged commits follow it.
    lines = _text(top, *log, "--topo-order", "--format=%B", f"{parent}..{id}", "--").splitlines()
    message = "\n".join(line for line in lines if not _TRAILER.fullmatch(line.strip()))
    tag = _text(top, "describe", "--tags", "--always", "--abbrev=0", "--match=*[0-9].*", parent)
    return Commit(
        repository=top,
        id=id,
        parent=parent,
        message=re.sub(r"\n{3,}", "\n\n", message).strip(),
        date=_text(top, *log, "-1", "--format=%cI", id, "--"),
        tag="v0.0.1" if tag == parent else tag,
        before=_files(top, parent),
        after=_files(top, id),
    )


def folders_above(paths: Iterable[str]) -> list[str]:
    """Returns the folders that hold all of `paths`, from the deepest to the top, which is ""."""
    shared = os.path.commonprefix(list(paths))  # noqa: RUF071 (it is cut at slashes below)
    return [*reversed([shared[: slash.end()] for slash in re.finditer("/", shared)]), ""]


def _files(top: Path, id: str) -> Files:
    # `git archive` would leave out or rewrite the files that .gitattributes marks for export.
    listed = _git(top, "ls-tree", "-r", "-l", "-z", id).split(b"\0")[:-1]
    rows = {
        os.fsdecode(path): details.split()
        for details, path in (line.split(b"\t", 1) for line in listed)
    }
    for path, (_, kind, _, size) in rows.items():
        if kind == b"commit":
            raise BadInput(f"{one_line(path)} is a submodule, and a task cannot include those")
        if not size.isdigit():
            raise BadInput(f"this clone lacks the content of {one_line(path)} at {id[:7]}")
    if len(rows) > MAX_ENTRIES or sum(int(row[3]) for row in rows.values()) > MAX_BYTES:
        limits = f"{MAX_ENTRIES:,} files or {MAX_BYTES >> 20} MiB"
        raise BadInput(f"the repository is too large for a task: it has over {limits}")
    wanted = b"".join(row[2] + b"\n" for row in rows.values())
    stream, files = io.BytesIO(_git(top, "cat-file", "--batch", input=wanted)), Files()
    for path, (mode, _, _, size) in rows.items():
        if {"", ".", "..", ".git"}.intersection(path.split("/")):
            raise BadInput(f"the path {one_line(path)} is not safe to write")
        stream.readline()
        files[path] = Entry(stream.read(int(size) + 1)[:-1], _KINDS.get(mode, Kind.FILE))
    return files


def _text(folder: Path, *arguments: str) -> str:
    return _git(folder, *arguments).decode(errors="replace").strip()


def _git(folder: Path, *arguments: str, input: bytes = b"") -> bytes:
    command = ["git", "--literal-pathspecs", "-C", str(folder), *arguments]
    try:
        done = subprocess.run(command, input=input, capture_output=True, check=False)
    except OSError as error:
        raise NotReady(f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise BadInput(f"git says: {output_tail(done.stderr.decode(errors='replace'))}")
    return done.stdout
