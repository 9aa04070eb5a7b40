"""Syntax highlighting for diffs."""

import functools
from collections.abc import Iterator

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String, is_token_subtype

from proctor.display import plural

_LINES_SHOWN, _LONGEST_LEXED = 2000, 300
_STYLES = {
    Comment: "comment",
    Keyword: "keyword",
    Name.Tag: "keyword",
    String: "text",
    Number: "text",
}
Parts = list[tuple[str, str]]


def diff_lines(diff: bytes) -> Iterator[tuple[str, Parts]]:
    lines = diff.decode(errors="replace").split("\n")[:-1]
    lexer = _lexer("")
    for line in lines[:_LINES_SHOWN]:
        if line.startswith(("--- a/", "+++ b/", "--- /dev/null", "+++ /dev/null")):
            lexer = _lexer(line.rpartition("/")[2]) if "/dev/null" not in line else lexer
            yield "file", [("", line)]
        elif line.startswith("@@"):
            yield "hunk", [("", line)]
        else:
            kind = {"+": "added", "-": "removed"}.get(line[:1], "")
            yield kind, [("", line[:1]), *_parts(line[1:], lexer)]
    if (hidden := len(lines) - _LINES_SHOWN) > 0:
        yield "hunk", [("", f"... and {plural(hidden, 'more line')}")]


@functools.lru_cache(maxsize=64)
def _lexer(name: str) -> Lexer:
    return (find_lexer_class_for_filename(name) or TextLexer)(stripnl=False, ensurenl=False)


def _parts(code: str, lexer: Lexer) -> Parts:
    if len(code) > _LONGEST_LEXED:
        return [("", code)]
    return [
        (
            next((style for kind, style in _STYLES.items() if is_token_subtype(token, kind)), ""),
            text,
        )
        for token, text in lexer.get_tokens(code)
    ]
