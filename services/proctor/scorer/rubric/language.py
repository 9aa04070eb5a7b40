"""A rubric's programming language: its names, its files and its lines of code."""

from pathlib import PurePosixPath

from pygments.lexers import find_lexer_class_by_name

_REMARKS = "Token.Comment", "Token.Literal.String.Doc"
_DIRECTIVE = "Token.Comment.Preproc"
_MORE_NAMES = {"javascript": ("node", "nodejs", "mjs", "cjs")}


class Language:
    def __init__(self, name: str) -> None:
        self._lexer = find_lexer_class_by_name(name)(stripnl=False)
        self._names = {*self._lexer.aliases, *_MORE_NAMES.get(name, ())}

    def is_called(self, label: str) -> bool:
        return label in self._names

    def owns(self, path: str) -> bool:
        return any(map(PurePosixPath(path or "-").match, self._lexer.filenames))

    def code_lines(self, source: str) -> int:
        """Lines with something besides blanks, comments and docstrings."""
        lines, number = set(), 0
        for kind, text in self._lexer.get_tokens(source):
            is_code = str(kind).startswith(_DIRECTIVE) or not str(kind).startswith(_REMARKS)
            for offset, part in enumerate(text.split("\n")):
                if is_code and part.strip():
                    lines.add(number + offset)
            number += text.count("\n")
        return len(lines)
