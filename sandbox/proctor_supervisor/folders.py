"""Reads and writes any folder of a sandbox, which its commands may have left in any state."""

import contextlib
import fnmatch
import itertools
import os
import shutil
import tarfile
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from pathlib import Path, PurePosixPath

from proctor_supervisor import archive, users
from proctor_supervisor.contents import CHUNK_BYTES


def empty(folder: Path) -> None:
    """The folder itself stays, since it may be a mount point."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    folder.mkdir(parents=True, exist_ok=True)
    for child in folder.iterdir():
        if child.is_dir() and not child.is_symlink():
            shutil.rmtree(child)
        else:
            child.unlink()


async def write(chunks: AsyncIterator[bytes], folder: Path, owner: str) -> None:
    """Unpacks an archive as it arrives, since a copy of it would use up the sandbox's limits.

    Files that are in the way are replaced. The owner gets all that was not there before.
    """
    new, incoming, not_folders = _missing(folder), _Incoming(chunks), set[PurePosixPath]()
    folder.mkdir(parents=True, exist_ok=True)
    while member := await incoming.member():
        name, kind = archive.checked_path(member.name), archive.kind_of(member)
        if not not_folders.isdisjoint(name.parents):
            raise archive.ArchiveError(f"the path {member.name!r} leads through a file or a link")
        if (path := folder / name).is_symlink() or path.is_file():
            path.unlink()
        new += _missing(path)
        archive.write_entry(archive.Entry(os.fsencode(member.linkname), kind), path)
        if kind is not archive.Kind.EMPTY_FOLDER:
            not_folders.add(name)
        if member.size:
            with path.open("wb") as file:
                async for chunk in incoming.contents(member):
                    file.write(chunk)
    users.give(owner, new)


def set_access(folder: Path, owner: str, for_all: bool) -> None:
    with contextlib.suppress(PermissionError):  # a mount point that every user can write to
        folder.chmod(0o777 if for_all else 0o755)
        users.give(owner, [folder])


def read(path: Path, exclude: Sequence[str]) -> Iterable[tuple[str, archive.Entry]]:
    def skip(folder: str, names: Collection[str]) -> set[str]:
        if not folder:
            return set(names) - {path.name}
        return {
            name
            for name in names
            for pattern in exclude
            if fnmatch.fnmatch(f"{folder}/{name}", f"*/{pattern.removeprefix('./').rstrip('/')}")
        }

    return archive.walk(path.parent, skip, archive.MAX_BYTES) if path.parent.is_dir() else ()


def _missing(path: Path) -> list[Path]:
    return list(itertools.takewhile(lambda each: not each.exists(), (path, *path.parents)))


class _Incoming:
    """Reads what `archive.stream` made. tarfile would need a thread, which a sandbox may deny."""

    def __init__(self, chunks: AsyncIterator[bytes]) -> None:
        self._chunks, self._pending = chunks, bytearray()

    async def member(self) -> tarfile.TarInfo | None:
        long_names: dict[bytes, str] = {}
        while any(header := await self._read(tarfile.BLOCKSIZE)):
            member = tarfile.TarInfo.frombuf(header, "utf-8", "surrogateescape")
            if member.type not in (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK):
                member.name = long_names.get(tarfile.GNUTYPE_LONGNAME, member.name)
                member.linkname = long_names.get(tarfile.GNUTYPE_LONGLINK, member.linkname)
                return member
            name = b"".join([chunk async for chunk in self.contents(member)])
            long_names[member.type] = name.rstrip(b"\0").decode(errors="surrogateescape")
        async for _ in self._chunks:  # the sender may still be writing the padding
            pass
        return None

    async def contents(self, member: tarfile.TarInfo) -> AsyncIterator[bytes]:
        for start in range(0, member.size, CHUNK_BYTES):
            yield await self._read(min(CHUNK_BYTES, member.size - start))
        await self._read(-member.size % tarfile.BLOCKSIZE)

    async def _read(self, size: int) -> bytes:
        while len(self._pending) < size:
            if (chunk := await anext(self._chunks, None)) is None:
                raise archive.ArchiveError("the archive ends too early")
            self._pending += chunk
        data = bytes(self._pending[:size])
        del self._pending[:size]
        return data
