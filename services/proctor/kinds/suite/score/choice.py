"""Reads which option an answer picks, without knowing the correct option."""

import re
import string
from collections.abc import Sequence

from proctor.kinds.suite.score import matching, plain

Options = dict[str, str]  # each option's text by its letter; empty if the text is not known

_ANNOUNCEMENT = re.compile(
    r"\\boxed\{|<answer>|final answer\b(?: is\b)?|"
    r"\banswer(?: to [a-z ]{1,30}?)?(?: is\b| would be\b| should be\b|\"? ?[:=])|"
    r"\b(?:correct|right|best|closest|my) (?:option|choice)(?: is\b| would be\b|:)|"
    r"\bI(?:'d| would|'ll| will)? (?:choose|pick|select|go with)\b|"
    r"\u7b54\u6848[\u662f\u4e3a:]|\u7b54\u3048[\u306f:]|\u6545\u9009",
    re.IGNORECASE,
)
_HYPOTHETICAL = re.compile(r"(?i)\b(if|unless|otherwise)\b[^.\n]* would be$")
# The "I" in "I think" and the "A" that starts "A pear" are words, not option letters.
_IS_A_WORD = (
    r"(?:(?<![a-z] )A|(?<!ption )I) (?!(?:because|since|as|and|or|is|would be)\b)[a-z\d]|I'"
)
# The letters in "B-52" and "A.D." are not option letters either.
_LETTER = (
    rf"(?<![A-Za-z\d'\u00b0\\-])(?<![A-Z]\.)(?!{_IS_A_WORD})"
    r"([A-Z])(?![A-Za-z\d]|[-'][A-Za-z\d]|\.[A-Z]\.)"
)
_REJECTED = r"\)? is (?:not|wrong|incorrect)"
_OPENING = r"(?i:[\s:\"'(\[{$#>-]|\\boxed|option\b|choice\b|letter\b|\u9009\u9879){0,12}"
_LEADING = re.compile(rf"{_OPENING}(?:{_LETTER}|\b([a-z])(?=[)\]}}]|[.\"]?\s*$|\"[,}}]|</))")
_ALTERNATIVE = re.compile(
    rf"[)\]]?(?:, ?| ?[/&\u3001] ?|,? (?:and|or) |\n(?=\(.\)\s*$)){_OPENING}{_LETTER}(?!\)? is\b)"
)
_LABELLED_LINE = re.compile(r"^[ \t*-]*(?:Option )?\(?([A-Z])[.):]", re.MULTILINE)
_CALLED_CORRECT = re.compile(
    rf"{_LETTER}\)? is (?:correct|right\b(?! (?!because|since)[a-z])|"
    r"the (?:correct|right|answer|best (?:answer|option|choice)))"
)
_MENTION = re.compile(rf"(?<![Nn]ot )(?<![Nn]ot \(){_LETTER}(?!{_REJECTED})")
_LABEL = re.compile(
    r"\(([A-Z])\)|(?i:option|choice) ([A-Z])\b|"
    r"(?:\bis|'s|\bbe|\bsay) ([A-Z])\b(?! (?!because|since)[a-z]{3})"
)
_SENTENCE_END = re.compile(r"\n|(?<!\b[A-Z])[.!?]\s|\u3002")
_SHORT = 400
_MAX_LENGTH = 20_000  # an answer states its choice near its start or its end


def read(answer: str, texts: Sequence[str]) -> str | None:
    """Returns the letter that the answer picks, or None if it picks no option or several.

    If `texts` is empty, any letter can be an option.
    """
    if len(answer) > 2 * _MAX_LENGTH:
        answer = f"{answer[:_MAX_LENGTH]}\n{answer[-_MAX_LENGTH:]}"
    bare = [plain.as_read(text).strip(' ."') for text in texts] or [""] * 26
    options = dict(zip(string.ascii_uppercase, bare, strict=False))
    text = _with_short_labels(answer, options)
    picked = _spelled_out(text, options) or _announced(text, options)
    return _only(picked) if picked else _unannounced(answer, text, options)


def _with_short_labels(answer: str, options: Options) -> str:
    """Strips markup, and shortens "B. Pear" to "(B)" so that an option's words cannot mislead."""
    text = plain.as_read(answer).strip()
    for letter, option in options.items():
        if option and letter in text:
            label = rf"(?<!\w)\(?{letter}(?:\)[.:]?|[.:]| -) ?(?i:{re.escape(option)})(?!\w)"
            text = re.sub(label, f"({letter})", text)
    return text


def _announced(text: str, options: Options) -> set[str]:
    """Returns the letters in the last announcement, such as "the answer is B".

    A hypothetical one, such as "if you meant X, it would be C", counts only if no other does.
    """
    ends = [found.end() for found in _ANNOUNCEMENT.finditer(text)][:-20:-1]
    ends.sort(key=lambda end: bool(_HYPOTHETICAL.search(text[max(0, end - 150) : end])))
    for end in ends:
        rest = text[end:].lstrip(" :\n")
        statement = _SENTENCE_END.split(rest, maxsplit=1)[0]
        # After "the answer is", a capital A is an option letter, not an article.
        opening = f"option {statement}" if re.match(r"[a-z] A", text[end - 1 :]) else statement
        if picked := (
            _spelled_out(rest.partition("\n")[0], options)
            or _leading(opening, options)
            or _named(statement, options)
        ):
            return picked
    return set()


def _unannounced(answer: str, text: str, options: Options) -> str | None:
    if letter := _only(set(_CALLED_CORRECT.findall(text)) & options.keys()):
        return letter
    labels = list(_LABELLED_LINE.finditer(text))
    if not _opens_with_a_review(text, labels) and (picked := _leading(text, options, True)):
        return _only(picked)
    if len(labels) == 1 and labels[0].start() and labels[0][1] in options:
        return labels[0][1]
    # A long answer mentions options in passing, and one that is cut off has no conclusion.
    whole = text if len(text) <= _SHORT and not labels[1:] else ""
    bold = _with_short_labels(" , ".join(re.findall(r"\*\*([^*\n]+)\*\*", answer)), options)
    last = _SENTENCE_END.split(text)[-1]
    is_conclusion = last.endswith((".", "!", ")")) and not _LABELLED_LINE.match(last)
    parts = whole, bold, last if is_conclusion else ""
    return next(filter(None, (_only(_named(part, options)) for part in parts)), None)


def _spelled_out(text: str, options: Options) -> set[str]:
    """Returns the options that equal the text, which may look like a letter, as "E. coli" does."""
    said = text.strip(' ."').casefold()
    return {letter for letter, option in options.items() if said[1:] and option.casefold() == said}


def _opens_with_a_review(text: str, labels: list[re.Match[str]]) -> bool:
    """Returns whether the answer starts by reviewing the options from A, without picking first."""
    if len(labels) < 2 or labels[0][1] != "A" or labels[1][1] == "A" or labels[0].start():
        return False
    return not text[: labels[1].start()].rstrip().endswith(":")


def _leading(text: str, options: Options, may_be_a_subject: bool = False) -> set[str]:
    """Returns the letter that the text starts with, or both letters of "A or B"."""
    found = _LEADING.match(text)
    if not found or (letter := (found[1] or found[2]).upper()) not in options:
        return set()
    if alternative := _ALTERNATIVE.match(text, found.end()):
        return {letter, alternative[1]} & options.keys()
    is_subject = re.match(r" (?!because|since)[a-z=]|\) is ", text[found.end() :])
    return set() if may_be_a_subject and is_subject else {letter}


def _named(text: str, options: Options) -> set[str]:
    """Returns the options named by a label such as (B), else by their words, else by a letter."""
    mentioned = set(_MENTION.findall(text)) & options.keys()
    if labelled := {"".join(label) for label in _LABEL.findall(text)} & mentioned:
        return labelled
    said = {
        letter: option
        for letter, option in options.items()
        if option and matching.contains(text, option)
        if not matching.contains(text, f"not {option}")
    }
    # An answer of "New York" has not also picked "York".
    longest = {
        letter
        for letter, option in said.items()
        if not any(option != other and matching.contains(other, option) for other in said.values())
    }
    return longest or (mentioned if len(text) < 100 else set())


def _only(picked: set[str]) -> str | None:
    return min(picked) if len(picked) == 1 else None
