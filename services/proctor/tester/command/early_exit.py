"""Turns a program into one that exits with 0 at once, which no test should pass."""

import re
from pathlib import PurePosixPath

from proctor_supervisor.archive import Entry, Files, Kind

_EXITS = {
    ".py": b"import os\nos._exit(0)\n",
    **dict.fromkeys((".js", ".cjs", ".mjs", ".ts", ".cts", ".mts"), b"process.exit(0);\n"),
    **dict.fromkeys((".sh", ".bash"), b"exit 0\n"),
    ".rb": b"exit!(0)\n",
    ".pl": b"exit 0;\n",
    ".pm": b"exit 0;\n",
    ".php": b"<?php exit(0);\n",
    ".lua": b"os.exit(0)\n",
}
# The install needs these as they are.
_BUILD_FILES = re.compile(r"setup\.py|conftest\.py|install\.\w+|.*\.config\.\w+")
_SHEBANG = re.compile(rb"(#!.*\n)?")
_MAX_SHEBANG_BYTES = 4096


def exiting_early(files: Files) -> Files:
    return {path: _exiting(PurePosixPath(path), entry) for path, entry in files.items()}


def _exiting(path: PurePosixPath, entry: Entry) -> Entry:
    is_source = path.suffix in _EXITS and not _BUILD_FILES.fullmatch(path.name)
    if not is_source or entry.kind not in (Kind.FILE, Kind.EXECUTABLE):
        return entry
    shebang = _SHEBANG.match(entry.read(_MAX_SHEBANG_BYTES))
    return Entry((shebang[0] if shebang else b"") + _EXITS[path.suffix], entry.kind)
