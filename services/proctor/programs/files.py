"""Reads the files of a program that say how to install it."""

import json

from proctor_supervisor.archive import Files

MAX_MANIFEST_BYTES = 4 << 20  # Proctor parses no more of a file that an agent may have written


def text(files: Files, path: str) -> str:
    """Returns a file's text, or nothing if there is no such file."""
    data = files[path].read(MAX_MANIFEST_BYTES) if path in files else b""
    return data.decode(json.detect_encoding(data), errors="replace")  # PowerShell writes UTF-16


def under(files: Files, folder: str) -> Files:
    prefix = f"{folder.rstrip('/')}/" if folder else ""
    return {path.removeprefix(prefix): files[path] for path in files if path.startswith(prefix)}
