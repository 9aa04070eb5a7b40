"""Separates code from prose in text with no code fences, such as text copied from a chat page."""

import re
from collections.abc import Iterator, Sequence

_MAX_WIDTH = 500  # only this many characters of a line are matched against patterns
_CODE_LINE = re.compile(
    r"[;{}(\[]\s*(//.*)?$|^\s*(import|from|def|class|const|let|return|#include|#!)\b.*[^.]$|"
    r"^\s*[\w.]+\(.*\)$|^\s*[\w.]+ [+-]?= |^\s*(if|for|while|with|try|else|elif|except)\b.*:$"
)
_STATEMENT = re.compile(
    r"\s*((export|var|type|async|await|return|throw|function|finally)\b|@\w|#!|''$|/\*|[)\]}]|"
    r"[\w.\[\]]+(, \w+)*(: \S+)? [-+*/|]?= |[\w.]+\(.*[,>)]$|\(.*\)\(.*\)$)"
)
_COMMAND = re.compile(r"\s*(\$|curl|npm|npx|node|pip3?|python3?|mkdir|touch|cd) [^=]")
_SENTENCE = re.compile(r"\s*([A-Z][\w'\u2019,]*( [^\s=(]\S*){3}|(\d+[.)]|[-*\u2022]) +[*`]*\w)")
_WORDS = re.compile(r"\b[a-z]+ [a-z]+ [a-z]+\b|[a-z)]\.$")
_CHAINED = re.compile(r"\s++\.\w++\(")
_KEYWORD = re.compile(r"\b(if|for|in|is|not|as|import|await|new|lambda|return|function|def)\b")
_QUOTED = re.compile(
    r"""(?P<long>/\*|`|\"\"\"|''')|"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\\.|(?<!:)//.*| # .*"""
)


def looks_like_code(text: str) -> bool:
    lines = [line for line in text.splitlines() if line.strip()]
    return 3 * sum(bool(_CODE_LINE.search(line[:_MAX_WIDTH])) for line in lines) >= len(lines) > 0


def code_ranges(lines: Sequence[str]) -> Iterator[range]:
    """Yields the range of line numbers of each stretch of code."""
    start = 0
    while start < len(lines):
        first = start
        while start < len(lines) and lines[start].lstrip().startswith("//"):
            start += 1
        if start < len(lines) and (_starts_code(lines[start]) or start > first):
            start = max(start, _end_of_code(lines, start))
            yield range(first, start)
        start = max(start, first + 1)


def _starts_code(line: str) -> bool:
    line = line[:_MAX_WIDTH]
    bare = _without_quotes(line)[0].rstrip() or line.rstrip()
    if _COMMAND.match(line) or _SENTENCE.match(line):
        return False
    if _WORDS.search(bare) and not (bare.endswith((";", "{")) or _KEYWORD.search(bare)):
        return False
    is_statement = _CODE_LINE.search(bare) or _STATEMENT.match(bare)
    return bool(is_statement or bare.lstrip().startswith(('"""', "'''"))) and bare[-1] != "."


def _end_of_code(lines: Sequence[str], start: int) -> int:
    """Finds where code ends. In brackets, a long string or a comment, almost anything is code."""
    end, depth, closer, last = start, 0, "", ""
    for number in range(start, len(lines)):
        line = lines[number]
        if not closer:
            is_heading = line.startswith("##") or last.endswith(";")
            if not line.strip() or (line.lstrip().startswith("#") and not is_heading):
                continue
            following = lines[number + 1] if number + 1 < len(lines) else ""
            if not _continues_code(line[:_MAX_WIDTH], following, depth, last):
                break
        bare, closer = _without_quotes(line, closer)
        depth = max(0, depth + sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}")))
        end, last = number + 1, bare.rstrip() or last
    return end


def _continues_code(line: str, following: str, depth: int, last: str) -> bool:
    """Returns whether the line continues the code. `last` is the previous line of code."""
    if line.lstrip().startswith("//") or _CHAINED.match(following):
        return True
    if depth and line[0].isspace():
        return True
    if depth or (line[0].isspace() and not last.endswith(";")):
        return not (_SENTENCE.match(line) or _COMMAND.match(line))
    return _starts_code(line)


def _without_quotes(line: str, closer: str = "") -> tuple[str, str]:
    """Empties the line's strings and drops its comments.

    `closer` is the delimiter that ends a string or comment left open by earlier lines. Returns the
    stripped line, and the `closer` for the next line.
    """
    bare, position, line = "", 0, line[: 4 * _MAX_WIDTH]
    while True:
        if closer:
            if (found := line.find(closer, position)) < 0:
                return bare, closer
            position, closer = found + len(closer), ""
        if not (quoted := _QUOTED.search(line, position)):
            return bare + line[position:], ""
        bare += line[position : quoted.start()] + ("''" if quoted[0][0] in "'\"`" else "")
        position, closer = quoted.end(), (quoted["long"] or "")[::-1]
