"""Reads the number that an answer gives as its result, without knowing the correct number."""

import re
from dataclasses import dataclass
from fractions import Fraction

from proctor.kinds.suite.score import numbers, plain
from proctor.kinds.suite.score.numbers import Number

_ANNOUNCEMENT = re.compile(
    r"(?P<box>\\boxed\{)|^#### (?=\S+[ \t]*$)|^A:(?= ?\S+\s*\Z)|<answer>|^result:|"
    r"(?:\b|_)answer(?: to [a-z ]{1,30})?(?: is\b| would be\b|\"? ?[:=])|final answer[ \t]*$|"
    r"\b(?:antwort|respuesta|r\u00e9ponse|\u043e\u0442\u0432\u0435\u0442) ?:|"
    r"\u7b54\u6848[\u662f\u4e3a:]|\u7b54\u3048[\u306f:]",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"\n|(?<!\b[A-Z][a-z])(?<!\bMrs)[.!?]\s|\u3002")
_WORD = re.compile(r"[^\W\d_]{2}")
_ROUGHLY = re.compile(r"(?i)\\[a-z]+|\b(about|approximately|around|exactly|roughly|usd|eur|rs)\b")
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
_HEADING = re.compile(r"(?i)^\W*(step|part|\d+\.\s)|:\s*$")
_NUMBERED_LIST = re.compile(r"(?s)\W*1[.)]\s.*\n\W*2[.)]\s")
_ASIDE = re.compile(r"\([^()]*[^\W\d_]{2}[^()]*\)| because .*")
# Text whose numbers are never the result: citations, a unit's exponent, and lines such as "Note:".
_NO_RESULT = re.compile(
    r"(?<=[\w.%\]]) ?\[\^?\d{1,2}\](?!\()|\u3010[^\u3011]{0,60}\u3011|(?<=[A-Za-z])[\u00b2\u00b3]|"
    r"(?im:^\W{0,4}(?:check|verification|confidence|note|sources?)\**:.*$)"
)
_CONDITION = re.compile(
    r"(?i)\b(in|for|after|over|within|during|across|among|from|per|every|each|all|on|at|out of|"
    r"not|the|these|those|his|her|their|to (?!be\b)[a-z]+)\s\W?$"
)
_EQUALS = "=", "\u2248", " equals ", " rounds "
_EQUATION_CONTINUES = re.compile(r"(?:[^,;:=]|,\d){0,100}=")
# Text between two numbers that makes them alternatives or a range.
_OR = re.compile(r"(?i)[^\d.\n]{0,12}\bor\b[^\w\n]{1,3}|%?-\$?")
# Text beside a number that makes it only a part of a formula.
_FORMULA_AFTER = re.compile(
    r" ?(\\sqrt|\\pi|[\u221a\u03c0]|\^(?!\{?\\circ)|/\d|(\\times|[x*\u00d7]) ?10\b)|e-?\d"
)
_FORMULA_BEFORE = re.compile(r"(\\sqrt\{?|\u221a\(?|\d\^\{?|[\d}]/|\de-?|(\\times|\u00d7) ?10 )$")
_NAME_OR_UNIT = re.compile(r"([a-z}]\^\{?|[A-Z_]|\b[ckm]?m|\bft)$")
_SCALES = {"k": 10**3, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = re.compile(r"(k|(?i: ?thousand| ?million| ?billion))\b")
_MAX_LENGTH = 20_000  # an answer states its result near its start or its end


@dataclass(frozen=True)
class Result:
    value: Fraction
    spelling: str
    is_stated: bool = False  # the answer ends by announcing it, so there is no doubt


def value_of(text: str) -> Fraction | None:
    """Returns the value of the text's only number, or None if it has none or several."""
    found = list(numbers.find(_readable(text)))
    return found[0].value if len(found) == 1 else None


def read(answer: str, question: str) -> Result | None:
    if len(answer) > 2 * _MAX_LENGTH:
        answer = f"{answer[:_MAX_LENGTH]}\n{answer[-_MAX_LENGTH:]}"
    if re.search(r"\d", main := _NO_RESULT.sub("", answer)):
        answer = main
    text = _readable(answer)
    for announcement in list(_ANNOUNCEMENT.finditer(text))[:-20:-1]:
        rest = text[announcement.end() :].lstrip(" :\n")
        statement = _boxed(rest) if announcement["box"] else _first_sentence(rest)
        if not (found := _numbers(statement)) or _NUMBERED_LIST.match(rest):
            continue
        is_direct = not _WORD.search(_ROUGHLY.sub("", statement[: found[0].start]))
        if is_direct and _first_is_result(statement, found, question):
            is_last = not re.search(r"\d", rest[found[0].end :])
            return _result(statement, found[0], question, is_stated=is_last)
        # Far from the end, words such as "the answer is found in 3 steps" announce nothing.
        if is_direct or len(statement) + 200 > len(rest):
            return _in_bold(answer, statement, question) or _in_sentence(statement, question)
    return _unannounced(answer, question)


def _first_is_result(statement: str, found: list[Number], question: str) -> bool:
    """Returns whether the statement's first number is its result.

    The 6 is not the result in "6 x 7 = 42", nor in "6 pens cost $42".
    """
    first, after = found[0], statement[found[0].end :]
    if _EQUATION_CONTINUES.match(_ASIDE.sub("", after)):
        return False
    return (
        len(found) == 1
        or first.value not in _numbers_in_question(question)
        or bool(re.match(r" ?[,;(]", after))
    )


def _unannounced(answer: str, question: str) -> Result | None:
    lines = [line for line in answer.splitlines() if re.search(r"\d", line)]
    if not lines:
        return None
    last = _last_sentence(_readable(lines[-1]))
    if bold := _in_bold(lines[-1], _readable(lines[-1]), question):
        return bold
    # Some answers give the result first, and then explain it.
    opening = _first_sentence(_readable(answer).lstrip())
    if _is_bare_number(opening) and not _is_bare_number(last) and not _NUMBERED_LIST.match(answer):
        return _in_sentence(opening, question)
    is_only_bold = sum(bool(_bold_numbers(line)) for line in lines) == 1
    leading = _in_bold(answer.lstrip().partition("\n")[0], opening, question)
    return leading if leading and is_only_bold else _in_sentence(last, question)


def _is_bare_number(sentence: str) -> bool:
    """Returns whether the sentence is only a number, with or without a unit."""
    return bool(re.fullmatch(r"\W{0,3}\d[\d.,/]*%?( [a-z]+)?\W{0,3}", sentence))


def _in_bold(marked: str, sentence: str, question: str) -> Result | None:
    within = [bold for bold in _bold_numbers(marked) if bold in sentence]
    return _in_sentence(within[-1], question) if within else None


def _bold_numbers(marked: str) -> list[str]:
    bolds = (_readable(bold) for bold in _BOLD.findall(marked))
    return [bold for bold in bolds if _numbers(bold) and not _HEADING.search(bold)]


def _in_sentence(sentence: str, question: str) -> Result | None:
    """Returns the result of the sentence's last equation, or else its last number.

    It prefers a number that is neither in the question nor a condition, such as the 7 in "she earns
    $18 in 7 days".
    """
    if _numbers(main := _ASIDE.sub("", sentence)):
        sentence = main
    if not (found := _numbers(sentence)):
        return None
    equals = max(map(sentence.rfind, _EQUALS))
    if results := [each for each in found if each.start > equals >= 0]:
        return _result(sentence, results[0], question)
    given = _numbers_in_question(question)

    def rank(number: Number) -> tuple[bool, bool, int]:
        is_condition = _CONDITION.search(_before(sentence, number))
        return number.value not in given, not is_condition, number.start

    return _result(sentence, max(found, key=rank), question)


def _result(sentence: str, number: Number, question: str, is_stated: bool = False) -> Result | None:
    """Returns None if the number is one of two, as in "18 or 19", or only a part of a formula."""
    if _FORMULA_AFTER.match(sentence, number.end) or _FORMULA_BEFORE.search(
        _before(sentence, number)
    ):
        return None
    value, spelling = number.value or Fraction(0), number.spelling
    for other in _numbers(sentence):
        first, second = sorted((number, other))
        is_restated = other.value in (value, value * 100, value / 100)  # as in "0.25 or 25%"
        if not is_restated and _OR.fullmatch(sentence, first.end, second.start):
            return None
    if scale := _SCALE.match(sentence, number.end):
        word = scale[1].strip().lower()
        if not re.search(rf"(?i)\b(many|in) {word}s?\b", question):
            value, spelling = value * _SCALES[word], spelling + scale[1]
    return Result(value, spelling, is_stated)


def _numbers(text: str) -> list[Number]:
    """Returns the text's numbers, except those in a name or a unit, such as CO2 and m^2."""
    return [
        number
        for number in numbers.find(text)
        if number.value is not None
        if not (number.spelling in ("2", "3") and _NAME_OR_UNIT.search(_before(text, number)))
    ]


def _numbers_in_question(question: str) -> set[Fraction | None]:
    return {number.value for number in numbers.find(_readable(question[-_MAX_LENGTH:]))}


def _before(text: str, number: Number) -> str:
    return text[max(0, number.start - 30) : number.start]


def _readable(text: str) -> str:
    return numbers.with_groups_joined(plain.as_read(text))


def _boxed(rest: str) -> str:
    found = re.match(r"(?:[^{}]|\{[^{}]*\})*", rest)
    return found[0] if found else ""


def _first_sentence(text: str) -> str:
    return _SENTENCE_END.split(re.sub(r"^(\\\[|\$\$)\s*", "", text), maxsplit=1)[0]


def _last_sentence(line: str) -> str:
    return next((each for each in _SENTENCE_END.split(line)[::-1] if _numbers(each)), "")
