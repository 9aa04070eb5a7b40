"""Tells the checker's code from the program's."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType, TracebackType

PACKAGE = os.path.dirname(os.path.realpath(__file__))
SHARED = os.path.dirname(os.path.dirname(PACKAGE))
TESTS = os.path.join(SHARED, "tests")
WORKSPACE = os.path.realpath(os.environ.get("PROCTOR_WORKSPACE", "/sandbox/workspace"))
MAIN = vars(sys.modules["__main__"])
RUNNER_PACKAGES = {"pytest", "_pytest", "pluggy", "iniconfig", "unittest"}
_STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))


def is_inside(path: str, folder: str) -> bool:
    return f"{os.path.realpath(path)}/".startswith(f"{folder}/")


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def files_in(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in ("node_modules", "site-packages")]
        yield from (os.path.join(parent, name) for name in names)


def is_checkers(path: str) -> bool:
    """Whether the file is one of the tests' files, or a copy that a command has made of one."""
    if is_inside(path, TESTS):
        return True
    name = os.path.basename(path)
    namesakes = (each for each in files_in(TESTS) if os.path.basename(each) == name)
    return any(read(each) == read(path) != b"" for each in namesakes)


def is_programs(path: str) -> bool:
    """Whether the file is the program's own code. The packages that it installs are not."""
    if not is_inside(path, WORKSPACE) or path.startswith("<"):
        return False
    folders = os.path.relpath(os.path.realpath(path), WORKSPACE).split("/")
    if "site-packages" in folders or RUNNER_PACKAGES.intersection(folders[:-1]):
        return False
    is_pythons = any(is_inside(path, own) for own in (f"{sys.prefix}/bin", _STANDARD_LIBRARY))
    return not is_pythons and not is_checkers(path)


def frames_of(traceback: TracebackType | None) -> list[FrameType]:
    """Returns the traceback's frames, innermost first."""
    return [*frames_of(traceback.tb_next), traceback.tb_frame] if traceback else []


def callers(frame: FrameType | None) -> list[FrameType]:
    frames = []
    while frame:
        frames.append(frame)
        frame = frame.f_back
    return frames


def author(frames: list[FrameType]) -> str:
    """Returns whose code made a call, ignoring libraries: "checker", "program" or ""."""
    for frame in frames:
        code, name = frame.f_code, frame.f_globals.get("__name__")
        path = code.co_filename
        if frame.f_globals is MAIN or (not path.startswith("<") and is_checkers(path)):
            return "checker"
        # No library exits while it is imported. So a module that does is the program's, wherever it
        # was installed.
        if is_programs(path) or (code.co_name == "<module>" and name != "__main__"):
            return "program"
    return ""
