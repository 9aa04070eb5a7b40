"""Applies a diff from a response. Its line numbers are often wrong, so only its context counts."""

import re

_HUNK_START = re.compile(r"^(?:@@|--- |\+\+\+ |diff |index |[ \t]*+\.\.\.$).*\n?", re.M)
_MOST_HUNKS = 50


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


def _side(hunk: list[str], without: str) -> str:
    lines = [line[1:] if line[:1] in "+- " else line for line in hunk if line[:1] != without]
    return "\n".join(["", *lines, ""])
