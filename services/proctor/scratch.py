"""Temporary folders and files. A later process removes the folders that a killed one left."""

import contextlib
import fcntl
import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "proctor-tmp-"
_MARK = "locked"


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


def write_durably(path: Path, data: bytes) -> None:
    """Writes a file atomically, so that even a power cut cannot leave part of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix="partial-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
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
