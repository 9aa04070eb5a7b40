"""Reads the files of a program that is held in memory."""

from proctor_supervisor.archive import Files


def text(files: Files, path: str) -> str:
    """Returns a file's text, or nothing if there is no such file."""
    return files[path].data.decode("utf-8-sig", errors="replace") if path in files else ""


def under(files: Files, folder: str) -> Files:
    prefix = f"{folder.rstrip('/')}/" if folder else ""
    return {path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)}
