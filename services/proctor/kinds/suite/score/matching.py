"""Finds expected text in an answer, as a person would read both."""

import functools
import re
import unicodedata

import regex

from proctor.kinds.suite.score import numbers, plain

REGEX_SECONDS = 2
# Only cased letters form words: other writing systems have no spaces, or join particles to words.
_LETTER = r"[\p{LC}\p{M}]"
_FIRST_WORD = regex.compile(r"\p{LC}+")
_LAST_WORD = regex.compile(r"(?r)(?P<count>\d ?)?(?P<word>\p{LC}+)$")
_NEGATING = r"(?i:(?<!\p{LC})(?:un|in|im|il|ir|non-?|dis))"
# A trailing zero can matter: in much of Europe 1.500 is 1500, and Python 3.10 is not Python 3.1.
_ZERO_MATTERS = re.compile(
    r"(?<![\d.,])[1-9]\d{0,2}\.\d\d0(?!\d)|(?:[A-Z][a-z]+|OS|version) \d+\.[1-9]0(?!\d)"
)
# A pattern that forbids markup would match any answer whose markup has been removed.
_FORBIDS_MARKUP = re.compile(r"\[\^[^\]]*[*_`<]|\(\?<?![^)]*(\\\*|[`<]|\[[^\]]*\*)")
_FENCED = re.compile(r"(?s)\A\s*```(?:\w*\n)?(.*)```\s*\Z")
_OUTSIDE, _START, _INSIDE = range(3)


def contains(answer: str, wanted: str, match_case: bool = False) -> bool:
    def is_in(form: str) -> bool:
        return any(
            _is_in(*(_comparable(text, match_case, by_value) for text in (form, wanted)))
            for by_value in _ways_to_compare(wanted)
        )

    # The expected text may itself be markup, so the raw answer is searched too. Plain numbers are
    # the exception, because markup could separate a number from its sign.
    may_be_raw = not plain.MARKUP_CHARACTERS.isdisjoint(wanted) or not re.search(r"\d", wanted)
    return (may_be_raw and is_in(answer)) or is_in(plain.without_markup(answer))


def equals(answer: str, wanted: str, match_case: bool = False) -> bool:
    return any(
        _comparable(form, match_case, by_value).split()
        == _comparable(wanted, match_case, by_value).split()
        for form in {answer, plain.without_markup(_FENCED.sub(r"\1", answer))}
        for by_value in _ways_to_compare(wanted)
    )


def matches(answer: str, pattern: str) -> bool:
    """Searches with the GIL released. Raises TimeoutError if the pattern takes too long."""
    plain_pattern = unicodedata.normalize("NFC", pattern).translate(plain.PLAIN_QUOTES)
    forms = [(pattern, answer), (plain_pattern, plain.typography(answer))]
    if not _FORBIDS_MARKUP.search(pattern):
        forms += [(pattern, plain.without_markup(answer)), (plain_pattern, plain.as_read(answer))]
    return any(
        regex.search(*form, timeout=REGEX_SECONDS, concurrent=True) for form in dict.fromkeys(forms)
    )


def _ways_to_compare(wanted: str) -> tuple[bool, ...]:
    """Returns the `by_value` settings to try: numbers are compared as typed, then by value."""
    has_numbers = re.search(r"\d", wanted) and not _ZERO_MATTERS.search(wanted)
    return (False, True) if has_numbers else (False,)


@functools.lru_cache(maxsize=8)  # a case looks for many texts in one answer
def _comparable(text: str, match_case: bool, by_value: bool) -> str:
    text = plain.typography(text if match_case else plain.typography(text).casefold())
    # Line breaks are kept distinct from spaces for now, since a number cannot span two lines.
    text = "\n".join(" ".join(words) for line in text.split("\n") if (words := line.split()))
    return numbers.respelled(text) if by_value else text


def _is_in(text: str, wanted: str) -> bool:
    wanted = wanted.replace("\n", " ")
    line = text.replace("\n", " ")
    if wanted not in line:
        return False
    pattern = _word_start(wanted) + regex.escape(wanted) + _word_end(wanted)
    if not (own := list(numbers.find(wanted))):
        return bool(regex.search(pattern, line))
    positions = _number_positions(text)
    return any(
        _INSIDE not in (positions[found.start()], positions[found.end()])
        and (own[0].start > 0 or positions[found.start()] == _START)
        for found in regex.finditer(pattern, line, overlapped=True)
    )


def _number_positions(text: str) -> bytearray:
    """Marks each position as outside, at the start of, or inside a number.

    This keeps 30 from being found in 130, 30.5, -$30 or 30/40.
    """
    positions = bytearray(len(text) + 1)
    for start, end, *_ in numbers.find(text):
        positions[start:end] = bytes([_START]).ljust(end - start, bytes([_INSIDE]))
    return positions


def _word_start(wanted: str) -> str:
    """Returns a lookbehind that keeps `male` from matching `female`, and `valid` `invalid`."""
    if not (word := _FIRST_WORD.match(wanted)):
        return ""
    return r"(?<!\p{LC}\p{M}*)" if len(word[0]) <= 4 else f"(?<!{_NEGATING})"


def _word_end(wanted: str) -> str:
    """Returns a pattern that keeps `no` from matching `not`.

    It still lets `fee` match `fees`, and `30 min` match `30 minutes`.
    """
    if not (last := _LAST_WORD.search(wanted)):
        return ""
    word, is_counted = last["word"], bool(last["count"])
    # Languages in other alphabets add many endings to a word of three letters.
    is_latin = regex.match(r"\p{Latin}", word)
    if len(word) > (3 if is_latin and not is_counted else 2):
        return ""
    plural = "(?i:s|(?<=[sx])es)?" if len(word) == 3 or (is_counted and len(word) == 2) else ""
    return rf"{plural}(?!{_LETTER}|'t\b)"
