"""A rubric's programming language: its names, its files and its lines of code."""

import re
from pathlib import PurePosixPath

from pygments.lexers import find_lexer_class_by_name

_REMARKS = "Token.Comment", "Token.Literal.String.Doc"
_DIRECTIVE = "Token.Comment.Preproc"
_MORE_NAMES = {"javascript": ("node", "nodejs", "mjs", "cjs", "jsx", "es6")}
# A dialect counts as its language. It has a lexer and file endings of its own.
_DIALECTS: dict[str, tuple[str, tuple[str, ...]]] = {
    "javascript": ("typescript", (".ts", ".mts", ".cts"))
}
# What sets a program going: a server listens, and a script calls something or prints.
_STARTS = {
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
        self._start = _STARTS.get(name)

    def starts(self, source: str) -> bool:
        """It sets a program going, as far as that is known for the language."""
        return bool(self._start and re.search(self._start, source, re.M))

    def is_called(self, label: str) -> bool:
        return label in self._names

    def owns(self, path: str) -> bool:
        is_dialect = path.endswith(self._dialect_suffixes)
        return is_dialect or any(map(PurePosixPath(path or "-").match, self._lexer.filenames))

    def file_for(self, path: str, label: str) -> str:
        """The path, with the dialect's ending if a fence's label asks for that."""
        if self._dialect_suffixes and label in self._dialect.aliases:
            return str(PurePosixPath(path).with_suffix(self._dialect_suffixes[0]))
        return path

    def code_lines(self, source: str, path: str = "") -> int:
        """Lines with something besides blanks, comments and docstrings."""
        lexer = self._dialect if path.endswith(self._dialect_suffixes) else self._lexer
        lines, number = set(), 0
        for kind, text in lexer.get_tokens(source):
            is_code = str(kind).startswith(_DIRECTIVE) or not str(kind).startswith(_REMARKS)
            for offset, part in enumerate(text.split("\n")):
                if is_code and part.strip():
                    lines.add(number + offset)
            number += text.count("\n")
        return len(lines)
