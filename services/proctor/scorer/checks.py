"""Holds the text of an answer against one expectation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from proctor.scorer import choice, final_number, matching, yes_or_no
from proctor.v1.suite_pb2 import Expectation
from proctor.v1.trial_pb2 import (
    DOUBT_OTHER_RESULT,
    DOUBT_UNREADABLE,
    DOUBT_UNSPECIFIED,
    Doubt,
)

_NUMBERS_IN_WORKING = 4  # fewer are likely a plain reply, such as "30 days, or 60 for members"


class Finding(NamedTuple):
    holds: bool | None  # None if that is not known
    reason: str = ""
    doubt: Doubt.ValueType = DOUBT_UNSPECIFIED


def check_text(expectation: Expectation, text: str, question: str) -> Finding:
    match expectation.WhichOneof("kind"):
        case "contains":
            enough = all if expectation.contains.all else any
            wanted = expectation.contains.any
            holds = enough(matching.contains(text, each, expectation.match_case) for each in wanted)
            if not expectation.is_result:
                return Finding(holds)
            return _unless_other_result(wanted, text, question) if holds else _as_yes(wanted, text)
        case "equals":
            return Finding(matching.equals(text, expectation.equals, expectation.match_case))
        case "regex":
            try:
                return Finding(matching.matches(text, expectation.regex))
            except TimeoutError:
                seconds = matching.REGEX_SECONDS
                return Finding(None, f"the pattern took over {seconds} s; simplify it")
        case "final_number":
            if not (result := final_number.read(text, question)):
                return _unreadable("it gives no single number as its result", text)
            holds = result.value == final_number.value_of(expectation.final_number)
            return Finding(holds, f"it gives {result.spelling}")
        case "choice":
            if not (letter := choice.read(text, expectation.choice.options)):
                return _unreadable("it picks no single option", text)
            return Finding(letter in expectation.choice.letters, f"it picks {letter}")
    return Finding(None, "this kind of expectation is not known here")


def _unless_other_result(wanted: Sequence[str], text: str, question: str) -> Finding:
    """What is wanted is in the answer, but it may be only a step on the way to another result."""
    words = {each.strip().casefold() for each in wanted}
    if words & yes_or_no.OPPOSITES.keys():
        return _unless_opposite(words, text)
    result = final_number.read(text, question)
    values = set(map(final_number.value_of, wanted))
    # The second is for "1.5" and "1.5 million".
    if not result or values & {result.value, final_number.value_of(result.spelling)}:
        return Finding(True)
    if result.is_stated:
        return Finding(False, f"it gives {result.spelling} as its result")
    if len(re.findall(r"\d[\d.,:/-]*", text)) >= _NUMBERS_IN_WORKING:
        return Finding(True, f"but its result seems to be {result.spelling}", DOUBT_OTHER_RESULT)
    return Finding(True)


def _unless_opposite(words: set[str], text: str) -> Finding:
    opposites = {yes_or_no.OPPOSITES.get(word, word) for word in words} - words
    if (said := yes_or_no.read(text)) in opposites:
        return Finding(False, f"it answers {said}")
    # "No" is too common a word to be a sign of anything.
    if not said and any(matching.contains(text, word) for word in opposites - {"no"}):
        return Finding(True, "but it also says the opposite", DOUBT_OTHER_RESULT)
    return Finding(True)


def _as_yes(wanted: Sequence[str], text: str) -> Finding:
    """Files give the answer to a yes-or-no question as true or false."""
    said = yes_or_no.read(text) or ""
    meant = {"yes": "true", "no": "false"}.get(said, said)
    is_wanted = meant in (each.strip().casefold() for each in wanted)
    # "Yes, that is false" does not say true. "That is not true" does say false.
    if is_wanted and (said == meant or not matching.contains(text, yes_or_no.OPPOSITES[meant])):
        return Finding(True, f"it answers {said}")
    return Finding(False)


def _unreadable(reason: str, text: str) -> Finding:
    return Finding(False, reason, DOUBT_UNREADABLE if text.strip() else DOUBT_UNSPECIFIED)
