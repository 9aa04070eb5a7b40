"""Decodes a user's file into text, and records a note if the encoding had to be guessed."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import PurePath

from proctor.display import one_line
from proctor.errors import BadInput
from proctor.loader import limits

_WESTERN = "Windows-1252"
# One encoding per writing system. With several Latin ones, a Western file would often be misread.
_CANDIDATES = (
    *(_WESTERN, "cp1251", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)


@dataclass
class Decoding:
    encoding: str = ""  # the user's --encoding, for files that are not Unicode
    guesses: dict[str, str] = field(default_factory=dict)  # a note for each file


_current: ContextVar[Decoding] = ContextVar("decoding")


@contextlib.contextmanager
def decoding(encoding: str = "") -> Iterator[Decoding]:
    """Sets the encoding for non-Unicode files that are decoded inside the `with` block."""
    try:
        b"a".decode(encoding or "ascii", "ignore")
    except (LookupError, ValueError) as error:
        raise BadInput(
            f"there is no encoding '{one_line(encoding)}'; name one such as windows-1251",
            field="spec.benchmark.encoding",
        ) from error
    token = _current.set(current := Decoding(encoding))
    try:
        yield current
    finally:
        _current.reset(token)


def decode(data: bytes, file: str) -> str:
    """Returns the text, with every line ending converted to a newline."""
    limits.check_size(len(data), file)
    current = _current.get(None) or Decoding()
    if encoding := _unicode_form(data) or current.encoding:
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise BadInput(
                f"{file}:{line}: this is not valid {encoding} text; save it as UTF-8"
            ) from error
    else:
        encoding = _guess(data)
        text = data.decode(encoding, errors="replace")
        current.guesses[file] = _note(PurePath(file).name, encoding, text)
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise BadInput(f"{file}:{line}: there is a NUL character; save the file as UTF-8 text")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unicode_form(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8"
    try:
        data.decode()
    except UnicodeDecodeError:
        return ""
    return "" if b"\0" in data else "utf-8"


def _guess(data: bytes) -> str:
    import chardet  # slow to import, and most files are UTF-8

    found = chardet.detect(data, include_encodings=_CANDIDATES)
    # chardet is unsure of any short file. But no Western word has four accented letters in a row.
    is_likely = found["confidence"] >= chardet.MINIMUM_THRESHOLD or re.search(
        rb"[\xc0-\xff]{4}", data
    )
    return found["encoding"] if found["encoding"] and is_likely else _WESTERN


def _note(name: str, encoding: str, text: str) -> str:
    start = found.start() if (found := re.search(r"[^\0-\x7f]", text)) else 0
    sample = re.split("[\r\n]", text[max(0, start - 15) : start])[-1]
    sample += re.split("[\r\n]", text[start : start + 45])[0]
    return (
        f'{name} is not Unicode, and was read as {encoding}: "{one_line(sample)}". '
        "If that looks wrong, name its encoding with --encoding, or save it as UTF-8."
    )
