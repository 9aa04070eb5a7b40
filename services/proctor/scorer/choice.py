"""Reads which option an answer picks. It is never told the right one."""

import re
import string
from collections.abc import Sequence

from proctor.scorer import matching, plain

_ANNOUNCEMENT = re.compile(
    r"\\boxed\{|<answer>|final answer\b(?: is\b)?|"
    r"\banswer(?: to [a-z ]{1,30}?)?(?: is\b| would be\b| should be\b|\"? ?[:=])|"
    r"\b(?:correct|right|best|closest|my) (?:option|choice)(?: is\b| would be\b|:)|"
    r"\bI(?:'d| would|'ll| will)? (?:choose|pick|select|go with)\b|"
    r"\u7b54\u6848[\u662f\u4e3a:]|\u7b54\u3048[\u306f:]|\u6545\u9009",
    re.IGNORECASE,
)
# "A pear" and "I think" name no option, and nor do "B-52" and "A.D."
_IS_A_WORD = r"(?:A|I) (?!(?:because|since|as|and|or|is|would be|seems)\b)[a-z\d]|I'"
_LETTER = (
    rf"(?<![A-Za-z\d'\u00b0\\-])(?<![A-Z]\.)(?!{_IS_A_WORD})"
    r"([A-Z])(?![A-Za-z\d]|[-'][A-Za-z\d]|\.[A-Z]\.)"
)
_OPENING = r"(?i:[\s:\"'(\[{$#>-]|\\boxed|option\b|choice\b|letter\b|\u9009\u9879){0,12}"
_LEADING = re.compile(rf"{_OPENING}(?:{_LETTER}|\b([a-z])(?=[)\]}}]|[.\"]?\s*$|\"[,}}]|</))")
_RIVAL = re.compile(rf"[)\]]?(?:, ?| ?[/&\u3001] ?|,? (?:and|or) ){_OPENING}{_LETTER}(?! is\b)")
_LABELLED_LINE = re.compile(r"^[ \t*-]*(?:Option )?\(?([A-Z])[.):]", re.MULTILINE)
_PRAISED = re.compile(
    rf"{_LETTER}\)?(?:(?<=\))[^.\n]{{1,60}}?|[.:] [^.\n]{{1,60}}?)? is "
    r"(?:correct|right\b(?! [a-z])|the (?:correct|right|answer|best (?:answer|option|choice)))"
)
_MENTION = re.compile(rf"(?<![Nn]ot )(?<![Nn]ot \(){_LETTER}(?!\)? is (?:not|wrong|incorrect))")
_LABEL = re.compile(r"\(([A-Z])\)|(?i:option|choice|\bis|'s|\bbe|\bsay) ([A-Z])\b(?! [a-z]{3})")
_CONDITIONAL = re.compile(r"(?i)\b(if|unless|otherwise)\b[^.\n]*$")
_SENTENCE_END = re.compile(r"\n|(?<!\b[A-Z])[.!?]\s|\u3002")
_SHORT = 400
_MAX_LENGTH = 20_000  # a choice stands near the start or the end


def read(answer: str, options: Sequence[str]) -> str | None:
    """Its letter. None if it picks none, or several. Without options, any letter can be one."""
    if len(answer) > 2 * _MAX_LENGTH:
        answer = f"{answer[:_MAX_LENGTH]}\n{answer[-_MAX_LENGTH:]}"
    text = plain.as_read(answer).strip()
    letters = set(string.ascii_uppercase[: len(options) or None])
    if letter := _spelled_out(text, options):
        return letter
    announced = [
        (not _CONDITIONAL.search(text[max(0, found.start() - 100) : found.start()]), found.end())
        for found in list(_ANNOUNCEMENT.finditer(text))[-20:]
    ]
    # The last one counts, and "if you meant X, the answer is C" only when there is no other.
    for _, end in sorted(announced, reverse=True):
        rest = text[end:].lstrip(" :\n")
        statement = _SENTENCE_END.split(rest, maxsplit=1)[0]
        if letter := _spelled_out(rest.partition("\n")[0], options):
            return letter
        if picked := _leading(statement, letters) or _named(statement, options, letters):
            return _only(picked)
    if letter := _only(set(_PRAISED.findall(text)) & letters):
        return letter
    if not _opens_with_a_review(text) and (picked := _leading(text, letters, needs_pause=True)):
        return _only(picked)
    sentences = [each for each in _SENTENCE_END.split(text) if each.strip()]
    closing = sentences[-1] if sentences else ""
    if labelled := _LABELLED_LINE.match(closing):
        reviews_each = len(set(_LABELLED_LINE.findall(text))) > 1
        return None if reviews_each else _only({labelled[1]} & letters)
    bold = " , ".join(re.findall(r"\*\*([^*\n]+)\*\*", answer))
    # A long answer mentions options in passing, and one that is cut off has no conclusion.
    whole = text if len(text) <= _SHORT else ""
    conclusion = closing if re.search(r"[.!)\u3002]$", closing) else ""
    for part in whole, plain.as_read(bold), conclusion:
        if letter := _only(_named(part, options, letters)):
            return letter
    return None


def _spelled_out(text: str, options: Sequence[str]) -> str | None:
    """The option that the text is, word for word. It may look like a letter, as "E. coli" does."""
    said = text.strip(' ."').casefold()
    named = {
        letter
        for letter, option in zip(string.ascii_uppercase, options, strict=False)
        if len(said) > 1 and plain.as_read(option).strip(' ."').casefold() == said
    }
    return _only(named)


def _opens_with_a_review(text: str) -> bool:
    """It goes through the options from A, as opposed to picking one and then going through them."""
    labels = list(_LABELLED_LINE.finditer(text))
    if len(labels) < 2 or labels[0][1] != "A" or labels[1][1] == "A":
        return False
    return not text[: labels[1].start()].rstrip().endswith(":") or labels[0].start() > 0


def _leading(text: str, letters: set[str], needs_pause: bool = False) -> set[str]:
    """The letter that a text starts with, and its rival in "A or B"."""
    found = _LEADING.match(text)
    if not found or (letter := (found[1] or found[2]).upper()) not in letters:
        return set()
    if rival := _RIVAL.match(text, found.end()):
        return {letter, rival[1]} & letters
    goes_on = re.match(r"\)? (?!because|since)[a-z=]", text[found.end() :])
    is_subject = goes_on and (not goes_on[0].startswith(")") or goes_on[0] == ") i")
    return set() if needs_pause and is_subject else {letter}


def _named(text: str, options: Sequence[str], letters: set[str]) -> set[str]:
    """By a label such as (B); or else by the option's words; or else by a bare letter."""
    mentioned = set(_MENTION.findall(text)) & letters
    if labelled := {"".join(label) for label in _LABEL.findall(text)} & mentioned:
        return labelled
    said = {
        letter: option
        for letter, option in zip(string.ascii_uppercase, options, strict=False)
        if matching.contains(text, option.rstrip(".") or option)
        if not matching.contains(text, f"not {option.rstrip('.')}")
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
