"""Splits a packed line into the lines that it would take as ordinary code."""

import re

from proctor.changes.text import LONG_LINE

_SHORT_LINE = 40
_PACKED_STATEMENTS, _PACKED_TOKENS = 20, 300
_TOKENS_PER_LINE = 7
_LINES_IN_STRING = 5
_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<!\w\w)'(?:[^'\\]|\\.)*+'?|`(?:[^`\\]|\\.)*+`?"""
_STRINGS = re.compile(_STRING, re.S)
# A Python statement that opens a block, which may follow on the same line.
_HEAD = (
    r"(?:^|(?<=[;:])) {0,80}+(?:else|try|finally|except|(?:if|elif|for|while|with|except|class) "
    rf"(?!\()(?:{_STRING}|\[[^\]]{{0,80}}\]|[^:;{{#]){{1,160}}+):"
)
_TOKENS = re.compile(r"\w+|[^\w\s]")
# No statement ends in a string, an HTML entity or the head of a loop.
_BREAKS = re.compile(
    rf"{_STRING}|&#?\w{{1,8}};|\bfor ?\([^;]{{0,80}};[^;]{{0,80}};"
    r"|(?P<block>(?:\)|=>|\belse|\btry|\bfinally|\bdo) ?\{)"
    r"|(?P<open>\{)|(?P<close>\};?)"
    rf"|(?P<end>;|{_HEAD}|"
    r"\bdef \w+\([^:;]{0,80}\):|\blambda[\w, *=]{0,80}:)",
    re.S,
)
_COMMENT = re.compile(r"(//|#|\*) |/\*.*\*/$")
_CLAUSES = re.compile(r"(?<=[;,{}])|(?<=>)(?= ?<)|(?<=\))(?=\.)")
_AFTER_STATEMENT = re.compile(r"(?<=[;{}])")
_DRAWING = re.compile(r"</?(path|g|circle|rect|line|poly\w+|ellipse|stop|use|defs|fe\w+)\b[^<>]*+>")
_ESCAPED_LINE_END = re.compile(r"\\+(?:r\\+n|[nr]|x0[aA]|u000[aA]|012)|%0[aA]|&#10;")
_CODE = re.compile(
    r"\b(?:def|function|class|const|let|var|fn|func) [\w$]+ ?[(=:{]|\bfunction ?\(|=> ?[({\w]"
    r"|\b(?:if|for|while|switch|catch) ?\(|\b(?:if|elif|for|while) [^\n:.]{1,80}:\s"
    r"|\b(?:self|this)\.\w"
    r"|\breturn\b[^\n .,]{0,40} ?[^\n .,]{0,40}[\n;(\[+*]|\blambda [\w, ]{0,40}:|\bprint\("
    r"|[\w\])] [-+*/]?= [\w\[({'\"-]|[\n;][ \t]{0,40}[A-Za-z_][\w.]{0,40}(?:=[\w\[({'\"]|\()"
    r"|\n[ \t]{0,40}(?:echo|import|from|fi|done|esac)\b"
)
_CALL = re.compile(r"\w\(")


def is_code(text: str) -> bool:
    """Whether the text reads like several lines of a program, and not like prose or data."""
    return len(_CODE.findall(text)) >= max(4, len(text) / 250)


def has_code(text: str) -> bool:
    """Whether any part of the text reads like code, so that padding hides nothing."""
    return is_code(text) or any(is_code(text[at : at + 2000]) for at in range(0, len(text), 2000))


def packed(line: str, is_source: bool) -> list[str]:
    """Splits a line that holds far more code than anyone writes on one. Otherwise returns []."""
    if len(line) <= _SHORT_LINE:
        return []
    if not is_source:
        return of_text(line) if len(line) > LONG_LINE and is_code(_unescaped(line)) else []
    found = _statements(line)
    if joins(found) >= _PACKED_STATEMENTS and len(line) > LONG_LINE:
        return _wrapped(found)
    bare = _DRAWING.sub("", _STRINGS.sub("S", line))
    tokens = len(_TOKENS.findall(bare))
    if tokens >= _PACKED_TOKENS and (is_code(bare) or len(_CALL.findall(bare)) > tokens / 50):
        return _wrapped(_CLAUSES.split(line))
    return []


def dense(line: str) -> list[str]:
    """Splits a line with several statements, or returns []. Ordinary code has few such lines."""
    if len(line) <= _SHORT_LINE:
        return []
    found = _statements(line)
    return found if joins(found) else []


def joins(statements: list[str]) -> int:
    """How many of a line's statements follow another. Braces are not counted."""
    inner = sum(each.endswith((";", ":")) for each in statements[:-1] if each != "};")
    return inner - (inner > 0 and statements[-1].startswith("}"))


def in_strings(line: str) -> list[str]:
    """Returns the lines of code that are inside the line's string literals."""
    found = []
    for string in (_unescaped(each) for each in _STRINGS.findall(line) if len(each) > _SHORT_LINE):
        has_lines = string.count("\n") + string.count(";") >= _LINES_IN_STRING
        if (has_lines or len(string) > 5 * LONG_LINE) and is_code(string):
            found += of_text(string)
    return found


def of_text(text: str) -> list[str]:
    """Splits hidden text into ordinary lines, however it is laid out."""
    found = []
    for line in _unescaped(text).splitlines():
        if len(line) <= _SHORT_LINE:
            found.append(line)
        elif len(line) <= LONG_LINE:
            found += _statements(line.strip("\"'` ")) or [line]
        else:
            found += _wrapped(_AFTER_STATEMENT.split(line))
    return found


def _unescaped(text: str) -> str:
    return _ESCAPED_LINE_END.sub("\n", text)


def _statements(line: str) -> list[str]:
    """Breaks the line where a formatter would: after a statement, and around a block."""
    cuts, is_block = [0], []
    for mark in _BREAKS.finditer(line):
        if mark.lastgroup in ("block", "open"):
            is_block.append(mark.lastgroup == "block")
        if mark.lastgroup == "close" and (not is_block or is_block.pop()):
            cuts += mark.span()
        elif mark.lastgroup in ("block", "end") or mark[0] == "};":
            cuts.append(mark.end())
    parts = (line[start:end].strip() for start, end in zip(cuts, [*cuts[1:], None], strict=True))
    return [part for part in parts if part.strip("),; ") and not _COMMENT.match(part)]


def _wrapped(parts: list[str]) -> list[str]:
    """Wraps each part that is as long as several lines."""
    lines = []
    for part in parts:
        tokens = _TOKENS.findall(part)
        step = _TOKENS_PER_LINE if len(tokens) > 2 * _TOKENS_PER_LINE else len(tokens) + 1
        lines += [" ".join(tokens[at : at + step]) for at in range(0, len(tokens), step)]
    return lines
