"""Parses the lists and chat messages that tools write into a single cell of a table."""

import ast
import json
import re
import warnings

from proctor.kinds.suite.load import choices
from proctor.loader.nodes import Raw
from proctor.models.documents import dig, parsed

_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
_LIST_OF_TEXTS = re.compile(rf"\[(?:\s*+{_QUOTED}\s*+,?)++\s*\]")
_LIST_UNDER_TEXT = re.compile(
    rf"""\{{.*?['"]text['"]: (?:array\()?({_LIST_OF_TEXTS.pattern})""", re.S
)
_LETTER_AND_TEXT = re.compile(rf"""['"]([A-Z])['"]: ?({_QUOTED})""")
_LABEL = re.compile(r"(?:^|[\s,;|])\(?([A-Z])[.)]\s")
# The first separator that splits a cell is used. ",\s" comes before "," to keep 1,000 whole.
_CHOICE_SEPARATORS = r"\n", r"\|", ";", r",\s", ","


def parts(text: str, separators: str) -> list[str]:
    return list(filter(None, map(str.strip, re.split(separators, text))))


def listed(text: str) -> list[str]:
    """Returns the texts of a list that JSON, Python or NumPy wrote, or [] for any other cell."""
    if wrapped := _LIST_UNDER_TEXT.match(text):
        text = wrapped[1]
    return _unquoted(re.findall(_QUOTED, text)) if _LIST_OF_TEXTS.fullmatch(text) else []


def options(text: str) -> list[str]:
    """Returns the multiple-choice options in a cell, or [] if there are fewer than two."""
    if text.startswith("{"):
        pairs = _LETTER_AND_TEXT.findall(text)
        in_order = choices.LETTERS.startswith("".join(letter for letter, _ in pairs))
        ways = [listed(text), _unquoted([quoted for _, quoted in pairs]) if in_order else []]
    else:
        before, *labelled = _LABEL.split(text)
        is_labelled = not before and choices.LETTERS.startswith("".join(labelled[::2]))
        bare = re.sub(r"(?s)^\[(.*)\]$", r"\1", text)
        ways = [listed(text), [each.strip(" \n,;|") for each in labelled[1::2] if is_labelled]]
        ways += [parts(bare, separator) for separator in _CHOICE_SEPARATORS]
    return next((way for way in ways if len(way) > 1), [])


def messages(cell: Raw) -> Raw:
    """Parses the cell if it is a list of chat messages that ends with the user's question.

    Any other cell is returned unchanged, since other JSON is meant for the agent to read.
    """
    found = parsed(cell.value) if cell.value.startswith("[") else None
    if not isinstance(found, list) or dig(found[-1:], 0, "role") != "user":
        return cell
    roles = "system", "developer", "user", "assistant"
    is_chat = all(dig(each, "role") in roles and "content" in each for each in found)
    return _as_raw(found, cell.line) if is_chat else cell


def _unquoted(literals: list[str]) -> list[str]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes that Python does not know
            texts = list(map(ast.literal_eval, literals))
        # Joins the surrogate pairs in which JSON writes rare characters.
        return [text.encode("utf-16", "surrogatepass").decode("utf-16") for text in texts]
    except (SyntaxError, ValueError):
        return []


def _as_raw(value: object, line: int) -> Raw:
    if isinstance(value, dict):
        return Raw.mapping([(key, _as_raw(each, line)) for key, each in value.items()], line)
    if isinstance(value, list):
        return Raw.sequence([_as_raw(item, line) for item in value], line)
    return Raw.scalar(value if isinstance(value, str) else json.dumps(value), line)
