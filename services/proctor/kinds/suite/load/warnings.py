"""Warns of likely mistakes in a suite. The suite still loads, and every report repeats them."""

import re
from collections.abc import Callable, Iterator, Sequence

from proctor.display import one_line, plural
from proctor.loader.nodes import Fields, Node
from proctor.specs import is_conversation
from proctor.v1.suite_pb2 import Case, Expectation

Finder = Callable[[Expectation], str | None]
_PART_OF_A_QUESTION = re.compile(
    r"(.+_)?(context|passage|paragraph|story|article|document|background|premise|hypothesis)s?\d?|"
    r"body|text|sentence\d?|table|code|files?|images?|instructions?|system(_prompt|_message)?|"
    r"input|question|prompt|query|messages?|turns|conversation|"
    r"(option|choice|ending)s?(_?\w)?|[a-d]"
)
_LIKE_AN_EXPECTATION = re.compile(
    r"expect.*|assert(ions?|s)?|(must_)?not_contains?|required|weight"
)
LIKE_AN_ANSWER = re.compile(r"answer|label|solution|output|result|truth|gold|target|reference")
_LIKE_THE_TRUTH = re.compile(r"ground_truths?|(correct|golden)_answer")
_JSON = re.compile(r"""(?s)\s*(\{\s*["'].*\}|\[\s*[\[{"'].*\]|\[[-\d.\s]+,[-\d.,\s]+\])\s*""")
_PARAGRAPH_WORDS = 15
_PARAGRAPH_CHARACTERS = 50  # for languages without spaces, whose characters take three bytes


def _is_paragraph(text: str) -> bool:
    is_dense = len(text) >= _PARAGRAPH_CHARACTERS and len(text.encode()) > 2.5 * len(text)
    return (len(text.split()) >= _PARAGRAPH_WORDS or is_dense) and not _JSON.fullmatch(text)


def _too_easy(pattern: str) -> Finder:
    """Finds any accepted text that matches the pattern, since one lets wrong answers pass."""
    is_odd = re.compile(pattern).fullmatch
    return lambda expectation: next(filter(is_odd, expectation.contains.any), None)


def _too_hard(is_odd: Callable[[str], object]) -> Finder:
    """Flags an expectation only if all its accepted texts are odd: only then do right ones fail."""

    def find(expectation: Expectation) -> str | None:
        texts = expectation.contains.any or [expectation.equals]
        return texts[0] if not expectation.negated and all(map(is_odd, texts)) else None

    return find


_ODD_TEXTS = {
    "one letter": (
        _too_easy(r"\s*\(?[A-Za-z][.)]?\s*"),
        "Any answer in which that letter stands alone passes; use 'choice' or 'equals'.",
    ),
    "only punctuation": (
        _too_easy(r"[\s.,:;'\"()\[\]{}<>*-]+"),
        "Almost any answer contains that; use 'equals' or 'regex'.",
    ),
    "JSON": (
        _too_hard(_JSON.fullmatch),
        "It is compared as text, so the answer must write it in the same way.",
    ),
    "a whole paragraph": (
        _too_hard(_is_paragraph),
        "Only an answer with just those words passes; expect a key phrase, or use 'judge'.",
    ),
}


class LoadWarnings:
    def __init__(self) -> None:
        self._notes: dict[str, None] = {}

    def add(self, note: str) -> None:
        self._notes[note] = None

    def check_unused(self, variables: Fields, case: Case, has_answer: bool) -> None:
        for name, value in variables.items():
            if value.is_empty:
                continue
            shown = one_line(name, 60)
            if _LIKE_AN_EXPECTATION.fullmatch(name):
                self.add(f"The column '{shown}' is not checked.")
            elif _PART_OF_A_QUESTION.fullmatch(name) and not _is_sent(value, case):
                self.add(
                    f"The column '{shown}' looks like part of the question, but is not sent to "
                    "the agent. To send it, use it in the 'prompt' of a benchmark.yaml."
                )
            elif _LIKE_THE_TRUTH.fullmatch(name) or (
                not has_answer and LIKE_AN_ANSWER.search(name)
            ):
                self.add(
                    f"The column '{shown}' looks like the expected answer, but is not checked. "
                    "To check it, call it 'expected'."
                )

    def notes(self, cases: Sequence[Case]) -> list[str]:
        return [*self._notes, *_input_warnings(cases), *_expectation_warnings(cases)]


def _is_sent(value: Node, case: Case) -> bool:
    return value.is_text and value.raw.value.strip() in case.question.input


def _input_warnings(cases: Sequence[Case]) -> Iterator[str]:
    if not any(case.question.input.strip() or is_conversation(case.question) for case in cases):
        yield "Every input is empty, so the agent is asked nothing."


def _expectation_warnings(cases: Sequence[Case]) -> Iterator[str]:
    for what, (find, advice) in _ODD_TEXTS.items():
        odd = {
            case.id: text
            for case in cases
            for expectation in case.expectations
            if (text := find(expectation))
        }
        if odd:
            case_id, text = next(iter(odd.items()))
            yield (
                f"In {plural(len(odd), 'case')}, the expected text is {what}, "
                f'such as "{one_line(text, 60)}" in {case_id}. {advice}'
            )
