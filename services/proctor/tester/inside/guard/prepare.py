"""Runs before each test: prepare.py ROOT SETTINGS_FILE...

It removes those files from the home folder, and makes the guard the first thing that each Python in
the sandbox loads. PYTHONPATH would not do, since commands set their own.
"""

import contextlib
import os
import site
import stat
import sys
from pathlib import Path

_GUARD = Path(__file__).resolve().parent.parent
_FIRST = " proctor.pth"
_LINE = (
    f"import sys; sys.path.insert(0, {str(_GUARD)!r}); import sitecustomize; "
    "sys.path.append(sys.path.pop(0))\n"
)


def _make_accessible(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if folder.stat().st_mode & stat.S_IRWXU != stat.S_IRWXU:
            folder.chmod(folder.stat().st_mode | stat.S_IRWXU)


def _remove(path: Path) -> None:
    """A folder is moved aside, which works whatever it holds."""
    if path.is_dir() and not path.is_symlink():
        path.rename(path.with_name(f"removed-{os.urandom(8).hex()}"))
    else:
        path.unlink(missing_ok=True)


def _site_folders(root: Path) -> set[Path]:
    user = Path(site.getusersitepackages())
    for above in reversed([user, *user.parents]):
        if above.is_relative_to(root):
            _make_accessible(above)
            with contextlib.suppress(OSError):
                above.mkdir()
    found = {user}
    # Without isolation, the root is elsewhere, and the other two are the machine's.
    writable = [root, Path("/tmp"), Path("/dev/shm")] if root == Path("/sandbox") else [root]
    for parent, folders, _ in (entry for top in writable for entry in os.walk(top)):
        found |= {Path(parent, name) for name in folders if name == "site-packages"}
        folders[:] = [name for name in folders if name not in ("node_modules", "site-packages")]
        for name in folders:
            if not Path(parent, name).is_symlink():
                _make_accessible(Path(parent, name))
    real = {folder.resolve() for folder in found if folder.is_dir()}
    return {each for each in real if any(each.is_relative_to(top.resolve()) for top in writable)}


def main(root: Path, settings_files: list[str]) -> None:
    home = Path.home()
    _make_accessible(home)
    for path in (home / name for name in settings_files):
        with contextlib.suppress(OSError):
            _make_accessible(path.parent)
            _remove(path)
    for folder in _site_folders(root):
        _make_accessible(folder)
        for path in list(folder.glob("*.pth")):
            if path.name <= _FIRST:
                _remove(path)
        (folder / _FIRST).write_text(_LINE)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
