"""Applies a response's changes to its own code. Line numbers, often wrong, are ignored."""

import re

_HUNK_START = re.compile(r"^(?:@@|--- |\+\+\+ |diff |index |[ \t]*+\.\.\.$).*\n?", re.M)
_MOST_HUNKS = 50
_ABRIDGED = re.compile(r"(//|/\*|#) ?(\.\.\.|\u2026|rest\b|same\b)|^[ \t]*+\.\.\.$", re.I | re.M)


def patched(source: str, diff: str) -> str | None:
    """None unless each hunk fits in exactly one place."""
    hunks = [hunk.splitlines() for hunk in _HUNK_START.split(diff) if hunk.strip()]
    if not 0 < len(hunks) <= _MOST_HUNKS:
        return None
    source = f"\n{source}"
    for hunk in hunks:
        old, new = _side(hunk, without="+"), _side(hunk, without="-")
        if not old.strip() or source.count(old) != 1:
            return None
        source = source.replace(old, new)
    return source[1:]


def rewritten(source: str, statement: str) -> str | None:
    """Swaps in a route or a function. None unless exactly one in the source opens as it does."""
    new, lines = statement.strip().splitlines(), source.splitlines()
    is_whole = len(new) > 1 and _end(new, 0) == len(new) and not _ABRIDGED.search(statement)
    if not is_whole or lines.count(new[0]) != 1:
        return None
    start = lines.index(new[0])
    return "\n".join([*lines[:start], *new, *lines[_end(lines, start) :], ""])


def _end(lines: list[str], start: int) -> int:
    """A statement runs on through its indented lines and its closing brackets."""
    end = start + 1
    for number, line in enumerate(lines[end:], start=end + 1):
        if line and line[0] not in " \t})]":
            break
        end = number if line.strip() else end
    return end


def _side(hunk: list[str], without: str) -> str:
    lines = [line[1:] if line[:1] in "+- " else line for line in hunk if line[:1] != without]
    return "\n".join(["", *lines, ""])
