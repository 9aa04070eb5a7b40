"""A file's contents, which are either in memory or in an open file that is read on demand."""

import enum
import hashlib
import os
import weakref
from collections.abc import Iterator
from typing import NamedTuple

CHUNK_BYTES = 1 << 20


class ArchiveError(Exception):
    """A folder or an archive is unreadable, malformed or over a limit."""


class Kind(enum.Enum):
    FILE = enum.auto()
    EXECUTABLE = enum.auto()
    LINK = enum.auto()
    EMPTY_FOLDER = enum.auto()


class OpenFile:
    """Owns a file descriptor, and closes it when nothing refers to the file any more."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        weakref.finalize(self, os.close, descriptor)


class Slice(NamedTuple):
    file: OpenFile
    start: int
    size: int


class Entry:
    """A file, a link or an empty folder. A link's contents are its target."""

    __slots__ = "_contents", "_digest", "kind"

    def __init__(self, data: bytes | Slice = b"", kind: Kind = Kind.FILE) -> None:
        self._contents, self._digest, self.kind = data, "", kind

    @property
    def size(self) -> int:
        return self._contents.size if isinstance(self._contents, Slice) else len(self._contents)

    @property
    def data(self) -> bytes:
        """All the contents at once. An agent's file may be too large for that."""
        return self.read(self.size)

    @property
    def digest(self) -> str:
        """The SHA-256 of the contents, which are read the first time."""
        if not self._digest:
            found = hashlib.sha256()
            for chunk in self.chunks():
                found.update(chunk)
            self._digest = found.hexdigest()
        return self._digest

    def read(self, size: int, start: int = 0) -> bytes:
        """Returns `size` bytes from `start`, or fewer at the end."""
        if not isinstance(self._contents, Slice):
            return self._contents[start : start + size]
        if (size := min(size, self.size - start)) <= 0:
            return b""
        data = os.pread(self._contents.file.descriptor, size, self._contents.start + start)
        if len(data) < size:
            raise ArchiveError("a file became shorter while it was read")
        return data

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        return (self.read(size, start) for start in range(0, self.size, size))

    def contains(self, wanted: bytes) -> bool:
        starts = range(0, self.size, CHUNK_BYTES)
        return any(wanted in self.read(CHUNK_BYTES + len(wanted), start) for start in starts)

    def part(self, start: int, size: int, kind: Kind = Kind.FILE) -> "Entry":
        if not isinstance(self._contents, Slice):
            return Entry(self.read(size, start), kind)
        return Entry(Slice(self._contents.file, self._contents.start + start, size), kind)

    def has_contents_of(self, other: "Entry") -> bool:
        return self.size == other.size and self.digest == other.digest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Entry) and self.kind is other.kind and self.has_contents_of(other)

    def __hash__(self) -> int:
        return hash((self.kind, self.digest))

    def __repr__(self) -> str:
        """Equal entries are shown alike, and no others are, so a cache can use this in a key."""
        return f"Entry({self.data if self.size <= 200 else self.digest!r}, {self.kind})"


def opened(descriptor: int, kind: Kind = Kind.FILE) -> Entry:
    """Takes over an open file. A small one is read at once, so that it need not stay open."""
    file = OpenFile(descriptor)
    if (size := os.fstat(descriptor).st_size) <= CHUNK_BYTES:
        return Entry(os.pread(descriptor, size, 0), kind)
    return Entry(Slice(file, 0, size), kind)
