"""Decides which files are text, and in which of them indentation matters."""

import re
from pathlib import PurePosixPath

from proctor_supervisor.archive import Entry, Files

LONG_LINE = 200
MAX_READ_BYTES = 16 << 20  # the most of a file that is held in memory at once
_SAMPLE_BYTES = 1 << 20
_PROSE_OR_DATA = {
    *(".md", ".mdx", ".rst", ".txt", ".po", ".log", ".json", ".jsonl", ".csv", ".tsv", ".svg"),
    *(".css", ".scss", ".less", ".map", ".snap", ".yaml", ".yml", ".toml", ".xml"),
}
_INDENTATION_IS_SYNTAX = {
    *(".py", ".pyi", ".pyw", ".pyx", ".yaml", ".yml", ".mk", "makefile", "gnumakefile"),
    *(".coffee", ".sass", ".styl", ".pug", ".haml", ".hs", ".elm", ".fs", ".nim", ".gd"),
}
_PYTHON_SCRIPT = re.compile(rb"#!.*python")
_INDENTATION = re.compile(rb"^[ \t]+(?=\S)", re.M)
_AS_LETTERS = bytes.maketrans(b" \t", b"st")
_MARK = re.compile(rb"\x01[st]+\x01")
_NOT_TEXT = re.compile("[\x00-\x08\x0e-\x1f\ufffd]")
_LINES_OF_TEXT = re.compile(rb"\n(?:[\t\r -~]{3,1000}\n+){5}")
# Formats that may hold some text, and that no language would take for the start of a program.
_SIGNATURES = (
    *(b"\x89PNG", b"\xff\xd8\xff", b"%PDF", b"PK\x03\x04", b"\x7fELF", b"\xcf\xfa\xed\xfe"),
    *(b"\xca\xfe\xba\xbe", b"SQLite format 3\0", b"\0\1\0\0"),
)


def split(files: Files) -> tuple[Files, Files]:
    """The text files, and the binary ones."""
    texts, binaries = Files(), Files()
    for path, entry in files.items():
        (binaries if _is_binary(path, entry) else texts)[path] = entry
    return texts, binaries


def comparable(old: bytes, new: bytes, path: str) -> tuple[bytes, bytes]:
    """Encodes indentation as letters where it is syntax, since the diff ignores whitespace."""
    name = PurePosixPath(path.lower())
    if _INDENTATION_IS_SYNTAX.isdisjoint((name.suffix, name.name)) and not _PYTHON_SCRIPT.match(
        new
    ):
        return old, new
    return _INDENTATION.sub(_spelled_out, old), _INDENTATION.sub(_spelled_out, new)


def readable(line: bytes) -> str:
    """Restores a line from a diff of `comparable` files to the way it was written."""
    return _MARK.sub(b"", line, count=1).decode(errors="replace")


def is_readable(data: bytes) -> bool:
    """Whether at least nine tenths of the data is text."""
    sample = data[:_SAMPLE_BYTES].decode(errors="replace")
    return len(_NOT_TEXT.findall(sample)) <= len(sample) / 10


def is_pure(data: bytes) -> bool:
    return b"\0" not in data and not _NOT_TEXT.search(data.decode(errors="replace"))


def is_prose_or_data(path: str) -> bool:
    return PurePosixPath(path.lower()).suffix in _PROSE_OR_DATA


def _spelled_out(indentation: re.Match[bytes]) -> bytes:
    return indentation[0] + b"\x01" + indentation[0].translate(_AS_LETTERS) + b"\x01"


def _is_binary(path: str, entry: Entry) -> bool:
    """Unlike git, this needs more than a NUL byte, since a comment could contain one."""
    if b"\0" not in (start := entry.read(8000)):
        return False
    if start.startswith(_SIGNATURES):
        return True
    if is_readable(entry.read(_SAMPLE_BYTES)):
        return False
    return not (any(map(_LINES_OF_TEXT.search, entry.chunks(MAX_READ_BYTES))) or is_source(path))


def is_source(path: str) -> bool:
    from pygments.lexers import find_lexer_class_for_filename  # slow, and seldom needed

    return find_lexer_class_for_filename(PurePosixPath(path).name.lower()) is not None
