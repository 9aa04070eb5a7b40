"""Reads the number that an answer gives as its result. It is never told the right one."""

import re
from dataclasses import dataclass
from fractions import Fraction

from proctor.scorer import numbers, plain
from proctor.scorer.numbers import Number

_ANNOUNCEMENT = re.compile(
    r"(?P<box>\\boxed\{)|^#### (?=\S+[ \t]*$)|^A:|<answer>|final answer\b(?: is\b)?|"
    r"\banswer(?: to [a-z ]{1,30})?(?: is\b| would be\b|\"? ?[:=])|"
    r"\b(?:antwort|respuesta|r\u00e9ponse|\u043e\u0442\u0432\u0435\u0442) ?:|"
    r"\u7b54\u6848[\u662f\u4e3a:]|\u7b54\u3048[\u306f:]",
    re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_END = re.compile(r"\n|(?<!\b[A-Z][a-z])(?<!\bMrs)[.!?]\s|\u3002")
_WORD = re.compile(r"[^\W\d_]{2}")
_ROUGHLY = re.compile(r"(?i)\\[a-z]+|\b(about|approximately|around|exactly|roughly|usd|eur|rs)\b")
_BOLD = re.compile(r"\*\*([^*\n]+)\*\*")
_HEADING = re.compile(r"(?i)^\W*(step|part|\d+\.\s)|:\s*$")
_ASIDE = re.compile(r"\([^()]*[^\W\d_]{2}[^()]*\)|\[\^?\d+\](?=[.,\s]*$)")
_CONDITION = re.compile(
    r"(?i)\b(in|for|after|over|within|during|across|among|from|per|every|each|all|on|at|out of|"
    r"the|these|those|his|her|their|to (?!be\b)[a-z]+)\s\W?$"
)
_OR = re.compile(r"(?i)[^\d.\n]{0,12}\bor\b[^\w\n]{1,3}")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = re.compile(rf"(?i) ?({'|'.join(_SCALES)})\b")
_MAX_LENGTH = 20_000  # a result stands near the start or the end


@dataclass(frozen=True)
class Result:
    value: Fraction
    spelling: str
    is_stated: bool = False  # the answer ends by announcing it, so there is no doubt


def value_of(text: str) -> Fraction | None:
    """Of a text that is one number."""
    found = list(numbers.find(_readable(text)))
    return found[0].value if len(found) == 1 else None


def read(answer: str, question: str) -> Result | None:
    if len(answer) > 2 * _MAX_LENGTH:
        answer = f"{answer[:_MAX_LENGTH]}\n{answer[-_MAX_LENGTH:]}"
    text = _readable(answer)
    for announcement in reversed(list(_ANNOUNCEMENT.finditer(text))):
        rest = text[announcement.end() :].lstrip(" :\n")
        statement = _boxed(rest) if announcement["box"] else _first_sentence(rest)
        if not (found := _numbers(statement)):
            continue
        is_direct = not _WORD.search(_ROUGHLY.sub("", statement[: found[0].start]))
        if is_direct and not re.match(
            r"[-+*/x\u00d7\u00f7\\a-z ()\d.,$]*=", statement[found[0].end :]
        ):
            is_last = not re.search(r"\d", rest[found[0].end :])
            return _result(statement, found[0], question, is_stated=is_last)
        if announcement["box"] or len(statement) + 200 > len(rest):
            return _in_bold(answer, statement, question) or _in_sentence(statement, question)
    return _unannounced(answer, question)


def _unannounced(answer: str, question: str) -> Result | None:
    lines = [line for line in answer.splitlines() if re.search(r"\d", line)]
    if not lines:
        return None
    last = _last_sentence(_readable(lines[-1]))
    if bold := _in_bold(lines[-1], _readable(lines[-1]), question):
        return bold
    # Some answers give the result first, and then explain it.
    opening = _first_sentence(_readable(answer).lstrip())
    if _is_alone(opening, answer) and not _is_alone(last, last):
        return _in_sentence(opening, question)
    is_only_bold = sum(bool(_bold_numbers(line)) for line in lines) == 1
    leading = _in_bold(answer.lstrip().partition("\n")[0], opening, question)
    return leading if leading and is_only_bold else _in_sentence(last, question)


def _is_alone(sentence: str, whole: str) -> bool:
    """The sentence is a number and at most its unit, and is not the 1 of a numbered list."""
    is_listed = re.match(r"\W*1[.)]", whole) and re.search(r"(?m)^\W*2[.)]", whole)
    return bool(re.fullmatch(r"\W{0,3}\d[\d.,/]*%?( [a-z]+)?\W{0,3}", sentence)) and not is_listed


def _in_bold(marked: str, sentence: str, question: str) -> Result | None:
    within = [bold for bold in _bold_numbers(marked) if bold in sentence]
    return _in_sentence(within[-1], question) if within else None


def _bold_numbers(marked: str) -> list[str]:
    bolds = (_readable(bold) for bold in _BOLD.findall(marked))
    return [bold for bold in bolds if _numbers(bold) and not _HEADING.search(bold)]


def _in_sentence(sentence: str, question: str) -> Result | None:
    """The result of its last equation; or else its last number that is not a condition, as the 7
    is in "she earns $18 in 7 days"."""
    for main in _ASIDE.sub("", sentence), sentence.partition(" because ")[0]:
        sentence = main if _numbers(main) and len(main) < len(sentence) else sentence
    if not (found := _numbers(sentence)):
        return None
    if results := [each for each in found if each.start > _last_equals(sentence) >= 0]:
        return _result(sentence, results[0], question)
    given = {each.value for each in numbers.find(_readable(question))}

    def rank(number: Number) -> tuple[bool, bool, int]:
        is_condition = _CONDITION.search(sentence[max(0, number.start - 30) : number.start])
        return number.value not in given, not is_condition, number.start

    return _result(sentence, max(found, key=rank), question)


def _last_equals(sentence: str) -> int:
    return max(sentence.rfind(sign) for sign in ("=", "\u2248", " equals ", " rounds "))


def _result(sentence: str, number: Number, question: str, is_stated: bool = False) -> Result | None:
    """None if the answer hedges, as in "18 or 19"."""
    for other in _numbers(sentence):
        first, second = sorted((number, other))
        is_rival = other.value != number.value and "/" not in first.spelling + second.spelling
        if is_rival and _OR.fullmatch(sentence, first.end, second.start) and "%" not in sentence:
            return None
    value, spelling = number.value or Fraction(0), number.spelling
    scale = _SCALE.match(sentence, number.end)
    if scale and not re.search(rf"(?i)\b(many|in) {scale[1]}", question):
        value, spelling = value * _SCALES[scale[1].lower()], f"{spelling} {scale[1]}"
    return Result(value, spelling, is_stated)


def _numbers(text: str) -> list[Number]:
    """Without those that are part of a name, a unit or a power, such as CO2 and m^2."""
    return [
        number
        for number in numbers.find(text)
        if number.value is not None
        if not re.search(
            r"(\^\{?|[A-Z_]|\b[ckm]?m ?|\bft ?)$", text[max(0, number.start - 4) : number.start]
        )
        or text[number.start : number.end] not in ("2", "3")
    ]


def _readable(text: str) -> str:
    return numbers.with_groups_joined(plain.as_read(text))


def _boxed(rest: str) -> str:
    return re.match(r"(?:[^{}]|\{[^{}]*\})*", rest)[0]  # type: ignore[index]


def _first_sentence(text: str) -> str:
    return _SENTENCE_END.split(re.sub(r"^(\\\[|\$\$)\s*", "", text), maxsplit=1)[0]


def _last_sentence(line: str) -> str:
    return next((each for each in _SENTENCE_END.split(line)[::-1] if _numbers(each)), "")
