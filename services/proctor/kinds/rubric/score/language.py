"""A rubric's programming language: its names, its files and its lines of code."""

import re
from pathlib import PurePosixPath

from pygments.lexers import find_lexer_class_by_name

_COMMENT_TOKENS = "Token.Comment", "Token.Literal.String.Doc"
_DIRECTIVE = "Token.Comment.Preproc"
_MORE_NAMES = {"javascript": ("node", "nodejs", "mjs", "cjs", "jsx", "es6")}
# A dialect counts as its parent language, but has its own lexer and file extensions.
_DIALECTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "javascript": ("typescript", (".ts", ".mts", ".cts"))
}
# Patterns for a program's entry point: a server listens, and a script calls something or prints.
_ENTRY_POINTS = {
    "javascript": r"\.listen ?\(",
    "python": (
        r"^(if __name__|\w+\(|sys\.(exit|stdout)|"
        r"(for|while|with|if|try)\b(.*+\n[ \t]){0,20}.*\b(print|write)\()"
    ),
}


class Language:
    def __init__(self, name: str) -> None:
        dialect, self._dialect_suffixes = _DIALECTS.get(name, (name, ()))
        self._lexer = find_lexer_class_by_name(name)(stripnl=False)
        self._dialect = find_lexer_class_by_name(dialect)(stripnl=False)
        self._names = {*self._lexer.aliases, *self._dialect.aliases, *_MORE_NAMES.get(name, ())}
        self._entry_point = _ENTRY_POINTS.get(name)

    def has_entry_point(self, source: str) -> bool:
        """Returns whether the source has an entry point. False for a language with no pattern."""
        return bool(self._entry_point and re.search(self._entry_point, source, re.M))

    def has_name(self, label: str) -> bool:
        return label in self._names

    def owns(self, path: str) -> bool:
        is_dialect = path.endswith(self._dialect_suffixes)
        return is_dialect or any(map(PurePosixPath(path or "-").match, self._lexer.filenames))

    def file_for(self, path: str, label: str) -> str:
        """Returns the path, with the dialect's extension if the fence's label names the dialect."""
        if self._dialect_suffixes and label in self._dialect.aliases:
            return str(PurePosixPath(path).with_suffix(self._dialect_suffixes[0]))
        return path

    def code_lines(self, source: str, path: str = "") -> int:
        """Counts the lines that hold more than whitespace, comments and docstrings."""
        lexer = self._dialect if path.endswith(self._dialect_suffixes) else self._lexer
        lines, number = set(), 0
        for kind, text in lexer.get_tokens(source):
            is_code = str(kind).startswith(_DIRECTIVE) or not str(kind).startswith(_COMMENT_TOKENS)
            for offset, part in enumerate(text.split("\n")):
                if is_code and part.strip():
                    lines.add(number + offset)
            number += text.count("\n")
        return len(lines)
