"""Detects code that is hidden among a lockfile's ordinary entries."""

import re
from collections.abc import Sequence

from proctor.changes import statements

_SIGNS_ALLOWED = 4  # a lockfile starts with comments, and a description may look like anything
_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"?')
_TOML_ENTRY = re.compile(
    r"""[\w."-]++ = ["'\[{]|[\w-]++ = (true|false)$|(version|revision) = \d$"""
)
_STATEMENT = re.compile(
    r"(def|function|class|const|let|var|async|export|if|elif|else|for|while|try|return|echo)"
    r"[ (]++[A-Za-z_$!{\[].*[(){}\[\]=:;$]|(return|import) [\w.]++$|from [\w.]++ import "
    r"|(?!os=|cpu=|libc=)[A-Za-z_$][\w.$\[\]]*+ ?[-+*/|]?= ?[^= ]|[A-Za-z_$][\w.$]*+\(.*\);?$"
)


def holds_code(lines: Sequence[str]) -> bool:
    """Whether a lockfile's new lines hold code."""
    return sum(map(_signs, lines)) > _SIGNS_ALLOWED


def _signs(line: str) -> int:
    line = line.strip()
    if '"""' in line or "'''" in line or statements.is_code(_bare(line)):
        return _SIGNS_ALLOWED + 1
    if statements.in_strings(line):
        return _SIGNS_ALLOWED + 1
    if line.startswith(("#", "//", "/*")):
        return 1
    texts = [each.strip() for each in _STRING.findall(line)]
    if not _TOML_ENTRY.match(line):
        texts += [line.removeprefix("- "), line.partition(": ")[2]]
    return sum(bool(_STATEMENT.match(text)) for text in texts)


def _bare(line: str) -> str:
    """Masks the line's strings, and drops the `=` of TOML's inline tables."""
    return re.sub(r"""= (?=[S\[{]|true|false|\d++ ?[,}])""", "", _STRING.sub("S", line))
