"""Makes text safe to display. All text from a user or an agent passes through here."""

import difflib
import re
from collections.abc import Iterable, Sequence

_ESCAPE_SEQUENCE = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\))")
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Returns text that is safe in a terminal, in XML and in a protobuf string."""
    if text.isprintable():
        return text
    plain = _ESCAPE_SEQUENCE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _UNPRINTABLE.sub("\ufffd", plain)


def storable(text: str) -> str:
    """Replaces lone surrogates, which protobuf refuses, and changes nothing else."""
    return text.encode(errors="replace").decode()


def one_line(text: str, limit: int = 300) -> str:
    line = " ".join(printable(text).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def output_tail(output: str, lines: int = 3, limit: int = 300) -> str:
    """The end of a program's output, where the cause of a failure usually is."""
    non_blank = [line for line in printable(output).splitlines() if line.strip()]
    return one_line(" | ".join(non_blank[-lines:]), limit)


def with_cause(what: str, cause: str) -> str:
    return f"{what}: {cause}" if cause else what


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns a hint about an unknown word: the closest choice, or else all the choices."""
    known = sorted(choices)
    if near := difflib.get_close_matches(word.lower(), known, n=1):
        return f"did you mean '{near[0]}'?"
    return f"choose from: {', '.join(known)}" if known else "there are none"


def columns(rows: Sequence[Sequence[str]]) -> str:
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in cells)
