"""The options of a multiple-choice question, and the ways in which files name the right one."""

import re
import string
from collections.abc import Sequence

from proctor.loader.nodes import Node

LETTERS = string.ascii_uppercase
_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
_LABELLED = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]*(.*)", re.MULTILINE)


def load(node: Node) -> list[str]:
    if node.is_mapping:
        fields = node.fields(None)
        if "".join(fields).upper() != LETTERS[: len(fields)]:
            raise node.error(f"{node.name} must be a list, or have the keys A, B and so on")
        items = list(fields.values())
    else:
        items = node.items()
    options = [item.text(may_be_empty=True).strip() for item in items]
    if not 2 <= len(options) <= len(LETTERS):
        raise node.error(f"{node.name} must have from 2 to {len(LETTERS)} items")
    unlabelled = listed_in("\n".join(option.replace("\n", " ") for option in options))
    return unlabelled if len(unlabelled) == len(options) and all(unlabelled) else options


def shown(options: Sequence[str]) -> str:
    return "\n".join(
        f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)
    )


def listed_in(question: str) -> list[str]:
    """The options that a question lists by itself, each on a line that starts with its letter."""
    options: list[str] = []
    for letter, text in _LABELLED.findall(question):
        if letter == "A" and text:
            options = [text.strip()]
        elif options and LETTERS.index(letter) == len(options):
            options.append(text.strip())
    return options if len(options) > 1 else []


def as_letter(text: str, options: Sequence[str]) -> str | None:
    """B for "B" or "(b)". With no options, any letter will do."""
    found = _LETTER.fullmatch(text.strip())
    letter = found[1].upper() if found else None
    return letter if letter and letter in LETTERS[: len(options) or None] else None


def letter_of(text: str, options: Sequence[str]) -> str | None:
    """Of the option that a text names: "B", "Pear" or "B. Pear"."""
    labelled = _LABELLED.fullmatch(text.strip())
    named = (
        letter
        for letter, option in zip(LETTERS, options, strict=False)
        if text.strip().casefold() == option.casefold()
        or (labelled and labelled.groups() == (letter, option))
    )
    return as_letter(text, options) or next(named, None)


def first_position(answers: Sequence[tuple[str, Sequence[str]]]) -> int | None:
    """Where a file starts to count, if its answers are positions among their options.

    One case cannot tell a position from an option's text, so this takes them all.
    """
    are_numbers = all(re.fullmatch("[0-9]{1,2}", text) for text, _ in answers)
    if not are_numbers or all(text in options for text, options in answers):
        return None
    for first in 0, 1:
        if all(0 <= int(text) - first < len(options) for text, options in answers):
            return first
    return None
