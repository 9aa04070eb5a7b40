"""Checks the text of an answer against one expectation."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from proctor.kinds.suite.score import choice, final_number, matching, yes_or_no
from proctor.v1.suite_pb2 import Expectation
from proctor.v1.trial_pb2 import (
    DOUBT_OTHER_RESULT,
    DOUBT_UNREADABLE,
    DOUBT_UNSPECIFIED,
    Doubt,
)

# An answer with fewer numbers is likely a plain reply, such as "30 days, or 60 for members".
_NUMBERS_IN_WORKING = 4


class Finding(NamedTuple):
    holds: bool | None  # None if the check could not decide
    reason: str = ""
    doubt: Doubt.ValueType = DOUBT_UNSPECIFIED
    score: float | None = None  # the share of its weight that it earns, if not all or none


def check_text(expectation: Expectation, text: str, question: str) -> Finding:
    match expectation.WhichOneof("kind"):
        case "contains":
            enough = all if expectation.contains.all else any
            wanted = expectation.contains.any
            holds = enough(matching.contains(text, each, expectation.match_case) for each in wanted)
            if not expectation.is_result:
                return Finding(holds)
            return _as_result(wanted, holds, text, question)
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


def _as_result(wanted: Sequence[str], is_there: bool, text: str, question: str) -> Finding:
    """Checks that the expected text is the answer's result, not just a step toward another one."""
    words = {each.strip().casefold() for each in wanted}
    if pair := next((pair for pair in yes_or_no.PAIRS if words.intersection(pair)), None):
        if said := yes_or_no.read(text, pair):
            return Finding(said in words, f"it answers {said}")
        if is_there and any(matching.contains(text, word) for word in set(pair) - words - {"no"}):
            return Finding(True, "but it also says the opposite", DOUBT_OTHER_RESULT)
        return Finding(is_there)
    if not (is_there and (result := final_number.read(text, question))):
        return Finding(is_there)
    # The second value lets an expected "1.5" match an answer of "1.5 million".
    values = result.value, final_number.value_of(result.spelling)
    if any(final_number.value_of(each) in values for each in wanted):
        return Finding(True)
    if result.is_stated:
        return Finding(False, f"it gives {result.spelling} as its result")
    if len(re.findall(r"\d[\d.,:/-]*", text)) >= _NUMBERS_IN_WORKING:
        return Finding(True, f"but its result seems to be {result.spelling}", DOUBT_OTHER_RESULT)
    return Finding(True)


def _unreadable(reason: str, text: str) -> Finding:
    return Finding(False, reason, DOUBT_UNREADABLE if text.strip() else DOUBT_UNSPECIFIED)
