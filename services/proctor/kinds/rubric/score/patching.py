"""Applies a response's changes to its own code. Line numbers, often wrong, are ignored."""

import re

_HUNK_START = re.compile(r"^(?:@@|--- |\+\+\+ |diff |index |[ \t]*+\.\.\.$).*\n?", re.M)
_MAX_HUNKS = 50
_ABRIDGED = re.compile(r"(//|/\*|#) ?(\.\.\.|\u2026|rest\b|same\b)|^[ \t]*+\.\.\.$", re.I | re.M)


def patched(source: str, diff: str) -> str | None:
    """Applies a diff. Returns None unless each hunk fits in exactly one place."""
    hunks = [hunk.splitlines() for hunk in _HUNK_START.split(diff) if hunk.strip()]
    if not 0 < len(hunks) <= _MAX_HUNKS:
        return None
    source = f"\n{source}"
    for hunk in hunks:
        old, new = _side(hunk, without="+"), _side(hunk, without="-")
        if not old.strip() or source.count(old) != 1:
            return None
        source = source.replace(old, new)
    return source[1:]


def rewritten(source: str, statement: str) -> str | None:
    """Replaces a route or a function. Returns None unless its first line occurs exactly once."""
    new, lines = statement.strip().splitlines(), source.splitlines()
    is_whole = len(new) > 1 and _end(new, 0) == len(new) and not _ABRIDGED.search(statement)
    if not is_whole or lines.count(new[0]) != 1:
        return None
    start = lines.index(new[0])
    return "\n".join([*lines[:start], *new, *lines[_end(lines, start) :], ""])


def _end(lines: list[str], start: int) -> int:
    """Returns the index after a statement, including its indented lines and closing brackets."""
    end = start + 1
    for number, line in enumerate(lines[end:], start=end + 1):
        if line and line[0] not in " \t})]":
            break
        end = number if line.strip() else end
    return end


def _side(hunk: list[str], without: str) -> str:
    lines = [line[1:] if line[:1] in "+- " else line for line in hunk if line[:1] != without]
    return "\n".join(["", *lines, ""])
