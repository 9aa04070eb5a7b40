"""What looks misread in a suite. It loads all the same, and every report repeats these notes."""

import re
from collections.abc import Callable, Iterator, Sequence

from proctor.display import one_line, plural
from proctor.loader.nodes import Fields, Node
from proctor.v1.suite_pb2 import Case, Expectation

_PART_OF_A_QUESTION = re.compile(
    r"(.+_)?(context|passage|paragraph|story|article|document|background|premise|hypothesis)s?\d?|"
    r"body|text|sentence\d?|table|code|files?|images?|instructions?|system(_prompt|_message)?|"
    r"input|question|prompt|query|messages?|turns|conversation|"
    r"(option|choice|ending)s?(_?\w)?|[a-d]"
)
_LIKE_AN_ANSWER = re.compile(r"answer|label|solution|output|result|truth|gold|target")
_JSON = re.compile(r"""(?s)\s*(\{\s*["'].*\}|\[\s*[\[{"'].*\]|\[[-\d.\s]+,[-\d.,\s]+\])\s*""")
_PARAGRAPH_WORDS = 15
_PARAGRAPH_LENGTH = 100  # for scripts without spaces


def _is_paragraph(text: str) -> bool:
    is_dense = len(text) >= _PARAGRAPH_LENGTH / 2 and len(text.encode()) > 2.5 * len(text)
    return (len(text.split()) >= _PARAGRAPH_WORDS or is_dense) and not _JSON.fullmatch(text)


_ODD_TEXTS: dict[str, tuple[Callable[[str], object], str]] = {
    "one letter": (
        lambda text: re.fullmatch(r"\(?[A-Za-z][.)]?", text.strip()),
        "Any answer in which that letter stands alone has it; use 'choice' or 'equals'.",
    ),
    "only punctuation": (
        re.compile(r"[\s.,:;'\"()\[\]{}<>*-]+").fullmatch,
        "Almost any answer has that; use 'equals' or 'regex'.",
    ),
    "JSON": (
        _JSON.fullmatch,
        "It is compared as text, so the answer must spell it just so.",
    ),
    "a whole paragraph": (
        _is_paragraph,
        "Only an answer with just those words passes; expect a key phrase, or use 'judge'.",
    ),
}


class Doubts:
    def __init__(self) -> None:
        self._notes: dict[str, None] = {}

    def add(self, note: str) -> None:
        self._notes[note] = None

    def notice_unused(self, variables: Fields, case: Case, has_own_checks: bool) -> None:
        for name, value in variables.items():
            if value.is_empty:
                continue
            shown = one_line(name, 60)
            if name.startswith("expect"):
                self.add(f"The column '{shown}' is not checked, since Proctor scores only text.")
            elif _PART_OF_A_QUESTION.fullmatch(name) and not _is_sent(value, case):
                self.add(
                    f"The column '{shown}' looks like part of the question, but is not sent to "
                    "the agent. To send it, use it in the 'prompt' of a benchmark.yaml."
                )
            elif not has_own_checks and _LIKE_AN_ANSWER.search(name):
                self.add(
                    f"The column '{shown}' looks like the expected answer, but is not checked."
                )

    def notice_stray_answers(self, answers: Sequence[str]) -> None:
        if answers:
            self.add(
                f"In {plural(len(answers), 'case')}, the expected answer is none of the choices, "
                f'and is looked for as text, such as "{one_line(answers[0], 60)}".'
            )

    def notes(self, cases: Sequence[Case]) -> list[str]:
        return [*self._notes, *_on_inputs(cases), *_on_expectations(cases)]


def _is_sent(value: Node, case: Case) -> bool:
    return value.is_text and value.raw.value.strip() in case.question.input


def _on_inputs(cases: Sequence[Case]) -> Iterator[str]:
    if not any(case.question.input.strip() for case in cases):
        yield "Every input is empty, so the agent is asked nothing."


def _on_expectations(cases: Sequence[Case]) -> Iterator[str]:
    for what, (is_odd, advice) in _ODD_TEXTS.items():
        odd = {
            case.id: text
            for case in cases
            for expectation in case.expectations
            for text in _suspects(expectation, what, is_odd)
        }
        if odd:
            case_id, text = next(iter(odd.items()))
            yield (
                f"In {plural(len(odd), 'case')}, the expected text is {what}, "
                f'such as "{one_line(text, 60)}" in {case_id}. {advice}'
            )


def _suspects(expectation: Expectation, what: str, is_odd: Callable[[str], object]) -> list[str]:
    """One letter among accepted answers lets much pass. One paragraph among them does no harm."""
    texts = expectation.contains.any
    if what in ("one letter", "only punctuation"):
        return list(filter(is_odd, texts))
    texts_or_whole = texts or [expectation.equals]
    return (
        [] if expectation.negated or not all(map(is_odd, texts_or_whole)) else [texts_or_whole[0]]
    )
