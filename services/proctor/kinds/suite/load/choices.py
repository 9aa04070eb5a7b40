"""The options of a multiple-choice question, and the ways in which files name the right one."""

import re
import string
from collections.abc import Sequence

from proctor.display import one_line, plural
from proctor.loader.nodes import Node

LETTERS = string.ascii_uppercase
_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
_NUMBERED = re.compile(r"(\d\d?)(?: [-=]|[.):]) ")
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
    """Returns the options in a question's own text, each on a line that starts with its letter."""
    options: list[str] = []
    for letter, text in _LABELLED.findall(question):
        if letter == "A" and text:
            options = [text.strip()]
        elif options and LETTERS.index(letter) == len(options):
            options.append(text.strip())
    return options if len(options) > 1 else []


def as_letter(text: str, options: Sequence[str]) -> str | None:
    """Returns B for "B" or "(b)". If there are no options, any letter is accepted."""
    found = _LETTER.fullmatch(text.strip())
    letter = found[1].upper() if found else None
    return letter if letter and letter in LETTERS[: len(options) or None] else None


def letter_of(text: str, options: Sequence[str]) -> str | None:
    return as_letter(text, options) or by_text(text, options)


def by_text(text: str, options: Sequence[str]) -> str | None:
    """Returns the letter of the option that has this text.

    It also returns B for "B. Pear", and for "2" if option B is "2 - poor".
    """
    text = text.strip()
    labelled = _LABELLED.fullmatch(text)
    for letter, option in zip(LETTERS, options, strict=False):
        if text.casefold() == option.casefold() or (
            labelled and labelled.groups() == (letter, option)
        ):
            return letter
    numbers = [found[1] if (found := _NUMBERED.match(option)) else None for option in options]
    return LETTERS[numbers.index(text)] if all(numbers) and text in numbers else None


def resolve_answers(answers: Sequence[tuple[str, Sequence[str]]]) -> tuple[list[str | None], str]:
    """Returns the letter of each answer among its options, and a warning if that took a guess.

    One case cannot show whether "A" or "2" is an option's text, so this takes the whole file.
    """
    letters, texts = ([way(*answer) for answer in answers] for way in (as_letter, by_text))
    if all(letters):
        is_ambiguous = all(texts) and texts != letters
        return (
            letters,
            "The answers were read as letters, not as texts of choices." if is_ambiguous else "",
        )
    if all(texts):
        return texts, ""
    if all(re.fullmatch("[0-9]{1,2}", text) for text, _ in answers):
        for first in 0, 1:
            if all(0 <= int(text) - first < len(options) for text, options in answers):
                return [LETTERS[int(text) - first] for text, _ in answers], (
                    f"The answers were read as positions among the choices, where {first} is A. "
                    "If that is wrong, write them as letters."
                )
    found = [letter or text for letter, text in zip(letters, texts, strict=True)]
    stray = [text for (text, _), letter in zip(answers, found, strict=True) if not letter]
    return found, (
        f"In {plural(len(stray), 'case')}, the expected answer is none of the choices, and is "
        f'looked for as text, such as "{one_line(stray[0], 60)}".'
        if stray
        else ""
    )
