"""Reads and writes any folder of a sandbox, which its commands may have left in any state."""

import contextlib
import fnmatch
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from proctor_supervisor import archive, users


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


def write(files: archive.Files, folder: Path, owner: str) -> None:
    """Files that are in the way are replaced. The owner gets all that was not there before."""
    paths = {each for name in ("", *files) for each in (folder / name, *(folder / name).parents)}
    for name in files:
        if (folder / name).is_symlink() or (folder / name).is_file():
            (folder / name).unlink()
    new = [path for path in paths if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    archive.write_folder(files, folder)
    users.give(owner, new)


def set_access(folder: Path, owner: str, for_all: bool) -> None:
    with contextlib.suppress(PermissionError):  # a mount point that every user can write to
        folder.chmod(0o777 if for_all else 0o755)
        users.give(owner, [folder])


def read(path: Path, exclude: Sequence[str]) -> archive.Files:
    def skip(folder: str, names: Collection[str]) -> set[str]:
        if not folder:
            return set(names) - {path.name}
        return {
            name
            for name in names
            for pattern in exclude
            if fnmatch.fnmatch(f"{folder}/{name}", f"*/{pattern.removeprefix('./').rstrip('/')}")
        }

    return archive.read_folder(path.parent, skip) if path.parent.is_dir() else {}
