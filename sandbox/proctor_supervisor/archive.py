"""Reads, writes, packs and unpacks folders. Links are never followed."""

import hashlib
import os
import stat
import tarfile
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from proctor_supervisor.contents import CHUNK_BYTES, opened
from proctor_supervisor.contents import ArchiveError as ArchiveError
from proctor_supervisor.contents import Entry as Entry
from proctor_supervisor.contents import Kind as Kind

MAX_WORKSPACE_BYTES = 2 << 30
MAX_BYTES = 256 << 20  # for any other folder, since it may be held in memory
MAX_ENTRIES = 20_000
MAX_PATH_BYTES = 1024
MAX_HEADER_BYTES = MAX_ENTRIES * 5120  # what tar may add to a folder's contents
MAX_ARCHIVE_BYTES = MAX_WORKSPACE_BYTES + MAX_HEADER_BYTES
MAX_ARCHIVE_BYTES_IN_MEMORY = MAX_BYTES + MAX_HEADER_BYTES

Files = dict[str, Entry]

# Given a folder's path ("" at the top) and the names in it, returns the names to leave out.
Skip = Callable[[str, Collection[str]], Collection[str]]


def read_folder(root: Path, skip: Skip) -> Files:
    """Reads a folder into memory."""
    return {path: Entry(entry.data, entry.kind) for path, entry in walk(root, skip, MAX_BYTES)}


def walk(root: Path, skip: Skip, max_bytes: int) -> Iterator[tuple[str, Entry]]:
    """Checks a folder's limits, and then opens its files one by one, in the order of an archive.

    Sockets, pipes and devices are skipped.
    """
    try:
        for path, listed in _list(root, skip, _SizeLimits(max_bytes)).items():
            if entry := _open(root / path) if listed.kind is Kind.FILE else listed:
                yield path, entry
    except OSError as error:
        raise ArchiveError(f"cannot read {error.filename or root}: {error.strerror}") from error


def write_folder(files: Files, root: Path) -> None:
    for name, entry in files.items():
        write_entry(entry, root / name)


def write_entry(entry: Entry, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind is Kind.EMPTY_FOLDER:
        path.mkdir(exist_ok=True)
    elif entry.kind is Kind.LINK:
        path.symlink_to(os.fsdecode(entry.data))
    else:
        with path.open("wb") as file:
            file.writelines(entry.chunks())
        path.chmod(_mode(entry))


def pack(files: Files) -> bytes:
    return b"".join(stream(files))


def stream(files: Files) -> Iterator[bytes]:
    """Packs a folder in chunks. Equal folders give equal bytes, so a digest identifies one."""
    return stream_sorted(sorted(files.items()))


def stream_sorted(entries: Iterable[tuple[str, Entry]]) -> Iterator[bytes]:
    pending, size = bytearray(), 0
    for piece in (piece for name, entry in entries for piece in _member(name, entry)):
        pending += piece
        size += len(piece)
        while len(pending) >= CHUNK_BYTES:
            yield bytes(pending[:CHUNK_BYTES])
            del pending[:CHUNK_BYTES]
    end = 2 * tarfile.BLOCKSIZE
    yield from chunks(bytes(pending) + bytes(end + -(size + end) % tarfile.RECORDSIZE))


def digest(files: Files) -> str:
    """Returns the SHA-256 of the packed folder."""
    found = hashlib.sha256()
    for chunk in stream(files):
        found.update(chunk)
    return found.hexdigest()


def unpack(packed: bytes | Entry, max_bytes: int = MAX_BYTES) -> Files:
    """Reads only the headers of an archive that is on disk. Its files are read on demand."""
    packed = packed if isinstance(packed, Entry) else Entry(packed)
    files, limits = Files(), _SizeLimits(max_bytes)
    try:
        with tarfile.TarFile(fileobj=_HeaderReader(packed), encoding="utf-8") as tar:  # type: ignore[arg-type]
            for member in tar:
                path = checked_path(member.name)
                limits.count(member.name, member.size)
                if path.parts:
                    kind = kind_of(member)
                    files[str(path)] = (
                        packed.part(member.offset_data, member.size, kind)
                        if member.isreg()
                        else Entry(os.fsencode(member.linkname) if member.issym() else b"", kind)
                    )
    except (tarfile.TarError, ValueError, RecursionError, OverflowError) as error:
        raise ArchiveError(f"not an uncompressed tar archive: {error}") from error
    return canonical(files)


def checked_path(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or "\0" in name:
        raise ArchiveError(f"the path {name!r} leads out of the folder")
    return path


def kind_of(member: tarfile.TarInfo) -> Kind:
    if member.isdir():
        return Kind.EMPTY_FOLDER
    if (
        member.issym()
        and 0 < len(member.linkname) <= MAX_PATH_BYTES
        and "\0" not in member.linkname
    ):
        return Kind.LINK
    if member.issparse():
        raise ArchiveError(f"{member.name!r} is stored as a sparse file; pack it as a plain one")
    if member.isreg() and member.size >= 0:
        return _file_kind(member.mode)
    raise ArchiveError(f"{member.name!r} is not a file, a folder or a symbolic link")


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


def differences(one: Files, other: Files) -> list[str]:
    """Returns the paths at which two folders differ. This may read all their files."""
    return [path for path in one | other if one.get(path) != other.get(path)]


def chunks(data: bytes) -> Iterator[bytes]:
    return (data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES))


def _list(root: Path, skip: Skip, limits: "_SizeLimits") -> Files:
    """Returns a folder's links and empty folders, and an empty entry for each file."""
    files, pending = Files(), [""]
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
                files[path] = Entry()
    return canonical(files)


def _open(path: Path) -> Entry | None:
    """A running program may have removed or replaced the file since it was listed."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return None
    return opened(descriptor, _file_kind(os.fstat(descriptor).st_mode))


def _member(name: str, entry: Entry) -> Iterator[bytes]:
    member = tarfile.TarInfo(name)
    member.mode = _mode(entry)
    if entry.kind is Kind.EMPTY_FOLDER:
        member.type = tarfile.DIRTYPE
    elif entry.kind is Kind.LINK:
        member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(entry.data)
    else:
        member.size = entry.size
    yield member.tobuf(tarfile.GNU_FORMAT, "utf-8", "surrogateescape")
    if member.size:
        yield from entry.chunks()
        yield bytes(-member.size % tarfile.BLOCKSIZE)


def _file_kind(mode: int) -> Kind:
    return Kind.EXECUTABLE if mode & stat.S_IXUSR else Kind.FILE


def _mode(entry: Entry) -> int:
    return 0o644 if entry.kind is Kind.FILE else 0o755


class _HeaderReader:
    """What tarfile reads an archive through. It keeps every header, so their size is limited."""

    def __init__(self, packed: Entry) -> None:
        self._packed, self._at, self._bytes_left = packed, 0, MAX_HEADER_BYTES

    def read(self, size: int) -> bytes:
        if not 0 <= size <= min(self._bytes_left, CHUNK_BYTES):
            raise ValueError("its headers are too large")
        data = self._packed.read(size, self._at)
        self._at += len(data)
        self._bytes_left -= len(data)
        return data

    def seek(self, at: int) -> None:
        if at < 0:
            raise ValueError("a size is negative")
        self._at = at

    def tell(self) -> int:
        return self._at


@dataclass
class _SizeLimits:
    max_bytes: int
    entries: int = 0
    size: int = 0

    def count(self, path: str, size: int) -> None:
        self.entries += 1
        self.size += abs(size)
        if self.entries > MAX_ENTRIES:
            raise ArchiveError(f"it holds more than {MAX_ENTRIES:,} files and folders")
        if self.size > self.max_bytes:
            limit = f"{self.max_bytes >> 20:,} MiB"
            raise ArchiveError(f"it holds more than {limit} (reached at {path!r})")
        if len(encoded := os.fsencode(path)) > MAX_PATH_BYTES:
            raise ArchiveError(f"the path {path[:60]!r}... is over {MAX_PATH_BYTES} bytes long")
        if max(map(len, encoded.split(b"/"))) > 255:
            raise ArchiveError(f"the path {path[:60]!r}... has a name of over 255 bytes")
