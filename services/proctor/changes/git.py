"""Runs git's rename detection, diff and patching without configuration, hooks or filters.

For a diff, files are stored under encoded names, so `.gitattributes` has no effect either.
"""

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from proctor.display import output_tail
from proctor.errors import NotReady, ProctorError
from proctor.scratch import private_folder
from proctor_supervisor import snapshot
from proctor_supervisor.archive import ArchiveError, Files, write_folder

# A binary patch is compressed, and git holds all its results in memory before it writes one.
_WITHIN_MEMORY = "/bin/sh", "-c", 'ulimit -v 1048576 2>/dev/null; exec "$@"', "-"


@contextlib.contextmanager
def repository() -> Iterator["Repository"]:
    with private_folder() as folder:
        yield Repository(folder)


class Repository:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._git("init", "--bare", "--quiet", "--template=")
        self._git("config", "core.ignoreCase", "false")

    def pair_up(self, old: Mapping[str, bytes], new: Mapping[str, bytes]) -> list[tuple[str, str]]:
        """Returns each changed file's old and new path. A path is "" if the file is absent."""
        listing = self._diff(old, new, "--find-renames", "--name-status", "-z")
        words = iter(listing.split(b"\0")[:-1])
        pairs = []
        for status in words:
            path = _from_git(next(words))
            if status.startswith(b"R"):
                pairs.append((path, _from_git(next(words))))
            else:
                pairs.append(("" if status == b"A" else path, "" if status == b"D" else path))
        return pairs

    def patches(self, pairs: Sequence[tuple[bytes, bytes]]) -> list[bytes]:
        """Returns the hunks between each pair of contents, as the text of a patch."""
        old, new = ({str(n): pair[side] for n, pair in enumerate(pairs)} for side in (0, 1))
        whole = self._diff(old, new, "--no-renames", "--text", "--ignore-space-change", "-U3")
        found = [b""] * len(pairs)
        for patch in re.split(rb"(?m)^diff --git ", whole)[1:]:
            number = int(_from_git(patch[: patch.index(b"\n")].rpartition(b"/")[2]))
            found[number] = patch[start + 1 :] if (start := patch.find(b"\n@@")) >= 0 else b""
        return found

    def list_index(self, index: bytes) -> list[str]:
        (self._folder / "index").write_bytes(index)
        return [os.fsdecode(path) for path in self._git("ls-files", "-z").split(b"\0")[:-1]]

    def _diff(self, old: Mapping[str, bytes], new: Mapping[str, bytes], *options: str) -> bytes:
        commits = _commit(b"old", old) + _commit(b"new", new)
        self._git("fast-import", "--quiet", "--force", given=commits)
        return self._git("diff", *options, "refs/heads/old", "refs/heads/new", "--")

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return _git(self._folder, "--git-dir=.", *arguments, given=given)


class GitError(ProctorError):
    pass


def patched(files: Files, patch: bytes) -> Files:
    """Raises GitError if the patch does not apply."""
    with private_folder() as folder:
        (folder / "program").mkdir()
        write_folder(files, folder / "program")
        # Without --git-dir, git could treat the program as a repository and obey its config.
        apply = f"--git-dir={os.devnull}", "apply", "--whitespace=nowarn"
        _git(folder / "program", *apply, given=patch, launcher=_WITHIN_MEMORY)
        try:
            return snapshot.take(folder / "program", keep=files)
        except ArchiveError as error:
            raise GitError(str(error)) from error


def paths_in_index(index: bytes) -> list[str]:
    """Lists the paths in a git index. Git sees only a copy of it, in an empty repository."""
    if not index:
        return []
    with repository() as empty, contextlib.suppress(GitError):
        return empty.list_index(index)
    return []


def _git(folder: Path, *arguments: str, given: bytes, launcher: Sequence[str] = ()) -> bytes:
    if not shutil.which("git"):
        raise NotReady("git is missing. Run: sudo apt-get install git")
    environment = {
        "PATH": os.environ.get("PATH", os.defpath),
        "GIT_CEILING_DIRECTORIES": str(folder.parent),
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_ATTR_NOSYSTEM": "1",
    }
    done = subprocess.run(
        [*launcher, "git", *arguments],
        input=given,
        capture_output=True,
        env=environment,
        cwd=folder,
        start_new_session=True,
    )
    if done.returncode:
        raise GitError(f"git says: {output_tail(done.stderr.decode(errors='replace'))}")
    return done.stdout


def _commit(branch: bytes, files: Mapping[str, bytes]) -> bytes:
    parts = [b"commit refs/heads/%s\ncommitter p <p> 0 +0000\ndata 0\ndeleteall\n" % branch]
    for path, data in files.items():
        parts.append(b"M 644 inline %s\ndata %d\n%s\n" % (_to_git(path), len(data), data))
    return b"".join(parts)


def _to_git(path: str) -> bytes:
    """Encodes each name as an underscore and hex digits, so that git treats none specially."""
    return b"/".join(b"_" + os.fsencode(name).hex().encode() for name in path.split("/"))


def _from_git(path: bytes) -> str:
    return "/".join(os.fsdecode(bytes.fromhex(name[1:].decode())) for name in path.split(b"/"))
