"""Reads, writes, packs and unpacks folders that are held in memory. Links are never followed."""

import enum
import io
import os
import stat
import tarfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

MAX_BYTES = 256 << 20
MAX_ENTRIES = 20_000
MAX_PATH_BYTES = 1024
MAX_ARCHIVE_BYTES = MAX_BYTES + MAX_ENTRIES * 4096
CHUNK_BYTES = 1 << 20


class ArchiveError(Exception):
    """A folder or an archive is unreadable, malformed or over a limit."""


class Kind(enum.Enum):
    FILE = enum.auto()
    EXECUTABLE = enum.auto()
    LINK = enum.auto()
    EMPTY_FOLDER = enum.auto()


@dataclass(frozen=True)
class Entry:
    data: bytes = b""  # for a link, its target
    kind: Kind = Kind.FILE


Files = dict[str, Entry]

# Given a folder's path ("" at the top) and the names in it, returns the names to leave out.
Skip = Callable[[str, Collection[str]], Collection[str]]


def read_folder(root: Path, skip: Skip) -> Files:
    """Sockets, pipes and devices are skipped."""
    files, limits, pending = Files(), _SizeLimits(), [""]
    try:
        while pending:
            folder = pending.pop()
            names = {child.name for child in (root / folder).iterdir()}
            if folder:
                files[folder] = Entry(kind=Kind.EMPTY_FOLDER)
            for name in names.difference(skip(folder, names)):
                path = f"{folder}/{name}" if folder else name
                status = (root / path).lstat()
                limits.count(path, status.st_size if stat.S_ISREG(status.st_mode) else 0)
                if stat.S_ISDIR(status.st_mode):
                    pending.append(path)
                elif stat.S_ISLNK(status.st_mode):
                    files[path] = Entry(os.fsencode((root / path).readlink()), Kind.LINK)
                elif stat.S_ISREG(status.st_mode):
                    files[path] = Entry((root / path).read_bytes(), _file_kind(status.st_mode))
    except OSError as error:
        raise ArchiveError(f"cannot read {error.filename}: {error.strerror}") from error
    return canonical(files)


def write_folder(files: Files, root: Path) -> None:
    for name, entry in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if entry.kind is Kind.EMPTY_FOLDER:
            path.mkdir(exist_ok=True)
        elif entry.kind is Kind.LINK:
            path.symlink_to(os.fsdecode(entry.data))
        else:
            path.write_bytes(entry.data)
            path.chmod(_mode(entry))


def pack(files: Files) -> bytes:
    """Equal folders give equal bytes, so that a digest identifies a program."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w", format=tarfile.GNU_FORMAT, encoding="utf-8") as tar:
        for name, entry in sorted(files.items()):
            member = tarfile.TarInfo(name)
            member.mode = _mode(entry)
            if entry.kind is Kind.EMPTY_FOLDER:
                member.type = tarfile.DIRTYPE
            elif entry.kind is Kind.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(entry.data)
            else:
                member.size = len(entry.data)
            tar.addfile(member, io.BytesIO(entry.data))
    return packed.getvalue()


def unpack(archive: bytes) -> Files:
    files, limits = Files(), _SizeLimits()
    try:
        with tarfile.open(fileobj=io.BytesIO(archive), mode="r:", encoding="utf-8") as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                if path.is_absolute() or ".." in path.parts or "\0" in member.name:
                    raise ArchiveError(f"the path {member.name!r} leads out of the folder")
                limits.count(member.name, member.size)
                if path.parts:
                    files[str(path)] = _entry(tar, member)
    except (tarfile.TarError, ValueError, RecursionError, OverflowError) as error:
        raise ArchiveError(f"not an uncompressed tar archive: {error}") from error
    return canonical(files)


def canonical(files: Files) -> Files:
    """Drops the entries of folders that are not empty, and refuses a path through a link."""
    folders: set[str] = set()
    for path in files:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
        if len(folders) > MAX_ENTRIES:
            raise ArchiveError(f"it holds more than {MAX_ENTRIES:,} folders")
    for name in folders.intersection(files):
        if files[name].kind is not Kind.EMPTY_FOLDER:
            raise ArchiveError(f"{name!r} is used as a folder, but is not one")
    return {name: entry for name, entry in sorted(files.items()) if name not in folders}


def chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def _entry(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Entry:
    if member.isdir():
        return Entry(kind=Kind.EMPTY_FOLDER)
    if (
        member.issym()
        and 0 < len(member.linkname) <= MAX_PATH_BYTES
        and "\0" not in member.linkname
    ):
        return Entry(os.fsencode(member.linkname), Kind.LINK)
    if member.isreg() and (content := tar.extractfile(member)):
        return Entry(content.read(), _file_kind(member.mode))
    raise ArchiveError(f"{member.name!r} is not a file, a folder or a symbolic link")


def _file_kind(mode: int) -> Kind:
    return Kind.EXECUTABLE if mode & stat.S_IXUSR else Kind.FILE


def _mode(entry: Entry) -> int:
    return 0o644 if entry.kind is Kind.FILE else 0o755


@dataclass
class _SizeLimits:
    entries: int = 0
    size: int = 0

    def count(self, path: str, size: int) -> None:
        self.entries += 1
        self.size += abs(size)
        if self.entries > MAX_ENTRIES:
            raise ArchiveError(f"it holds more than {MAX_ENTRIES:,} files and folders")
        if self.size > MAX_BYTES:
            raise ArchiveError(f"it holds more than {MAX_BYTES >> 20} MiB (reached at {path!r})")
        if len(encoded := os.fsencode(path)) > MAX_PATH_BYTES:
            raise ArchiveError(f"the path {path[:60]!r}... is over {MAX_PATH_BYTES} bytes long")
        if max(map(len, encoded.split(b"/"))) > 255:
            raise ArchiveError(f"the path {path[:60]!r}... has a name of over 255 bytes")
