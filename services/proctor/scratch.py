"""Temporary folders and files. A later process removes the folders that a killed one left."""

import asyncio
import contextlib
import errno
import fcntl
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from proctor.errors import NoSpace, ProctorError
from proctor_supervisor import archive
from proctor_supervisor.contents import CHUNK_BYTES, Entry, Kind, OpenFile, Slice

_PREFIX = "proctor-tmp-"
_MARK = "locked"
_PARTIAL = "partial-"
_DAY = 86_400
DISK_FULL = errno.ENOSPC, errno.EDQUOT


@contextlib.contextmanager
def private_folder(inside: str = "") -> Iterator[Path]:
    _sweep(inside := inside or tempfile.gettempdir())
    path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=inside)).resolve()
    with _locked(path):
        (path / _MARK).touch()  # a sweep skips the folder until it is locked and marked
        try:
            yield path
        finally:
            remove_tree(path)


@functools.cache
def _sweep(temporary: str) -> None:
    for path in Path(temporary).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if path.lstat().st_uid == os.geteuid() and (path / _MARK).exists():
                with _locked(path):
                    remove_tree(path)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def remove_tree(path: Path) -> None:
    for parent, names, _ in os.walk(path):
        for folder in (Path(parent, name) for name in names):
            if not folder.is_symlink():
                with contextlib.suppress(OSError):
                    folder.chmod(0o700)  # a read-only folder cannot be emptied
    shutil.rmtree(path, ignore_errors=True)


def write_durably(path: Path, data: bytes | Entry, staging: Path | None = None) -> None:
    """Writes a file atomically, so that even a power cut cannot leave part of it.

    The file is made in `staging`, which must be on the same disk, or else beside its path.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=staging or path.parent, prefix=_PARTIAL)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(data.chunks() if isinstance(data, Entry) else [data])
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def remove_partial_files(staging: Path) -> None:
    """Removes what a process left that was killed in `write_durably` over a day ago."""
    for path in staging.glob(f"{_PARTIAL}*"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - _DAY:
                path.unlink()


class Spool:
    """Collects bytes: a little in memory, and more in a temporary file.

    The file has no name, so it is gone with the last entry that refers to it, or with the process.
    """

    def __init__(self, when_full: type[ProctorError] = NoSpace) -> None:
        self.size = 0
        self._when_full, self._pending = when_full, bytearray()
        self._file: OpenFile | None = None

    def write(self, chunk: bytes) -> None:
        self._pending += chunk
        self.size += len(chunk)
        if self.size > CHUNK_BYTES:
            self._flush()

    async def awrite(self, chunk: bytes) -> None:
        if self.size + len(chunk) > CHUNK_BYTES:
            await asyncio.to_thread(self.write, chunk)
        else:
            self.write(chunk)

    def extend(self, chunks: Iterable[bytes]) -> "Spool":
        for chunk in chunks:
            self.write(chunk)
        return self

    def entry(self) -> Entry:
        return Entry(Slice(self._file, 0, self.size) if self._file else bytes(self._pending))

    def _flush(self) -> None:
        try:
            if not self._file:
                with tempfile.TemporaryFile() as file:
                    self._file = OpenFile(os.dup(file.fileno()))
            while self._pending:
                del self._pending[: os.write(self._file.descriptor, self._pending)]
        except OSError as error:
            self._file = None  # gives the space back at once
            kind = self._when_full if error.errno in DISK_FULL else ProctorError
            problem = f"cannot write a temporary file: {error.strerror}"
            raise kind(f"{problem}. TMPDIR sets the folder for such files") from error


def spool_files(files: Iterable[tuple[str, Kind, Iterable[bytes]]]) -> archive.Files:
    """Collects files, each given as its path, its kind and its chunks, in one spool."""
    spool, places = Spool(), {}
    for path, kind, chunks in files:
        start = spool.size
        places[path] = start, spool.extend(chunks).size - start, kind
    whole = spool.entry()
    return {path: whole.part(*place) for path, place in places.items()}


def spool_folder(root: Path, skip: archive.Skip) -> archive.Files:
    """Copies a folder that may be as large as a workspace. Raises ArchiveError."""
    found = archive.walk(root, skip, archive.MAX_WORKSPACE_BYTES)
    return spool_files((path, entry.kind, entry.chunks()) for path, entry in found)
