"""Loads what a case expects of its answer."""

import math
import re
from collections.abc import Sequence

from proctor.display import one_line, suggestion
from proctor.kinds.suite.load import behaviour, choices
from proctor.kinds.suite.load.code import Code
from proctor.loader.nodes import Fields, Node, each
from proctor.v1.suite_pb2 import Choice, Expectation, Texts

CONSTRAINTS = "not", "max_latency", "max_cost"
CHECKS = "contains", "any", "equals", "regex", "judge", "final_number", "choice"
_SETTINGS = "weight", "name", "required"
_DECIMAL = r"(?!0\d)(?:\d{1,30}|\d{1,3}(?:,\d{3}){1,9})(?:\.\d{1,30})?|\.\d{1,30}"
_NUMBER = rf"-?[$\u20ac\u00a3]?-?(?:{_DECIMAL}|\d{{1,3}}/[1-9]\d{{0,2}})%?"
_RESULT = re.compile(rf"{_NUMBER}|(?i:yes|no|true|false|valid|invalid)")
_IS_NUMBER = re.compile(_NUMBER)
# As in GSM8K: the working, and then the result on a line of its own.
_WORKED_SOLUTION = re.compile(rf"\S(?:\s+####|\s*\nA:) ?({_NUMBER})\s*$")


def load(node: Node, options: Sequence[str], code: Code) -> Expectation:
    """`options` are the case's choices."""
    if not node.is_mapping:
        return of_answer(node, options)
    fields = node.fields(None)
    own = {key: value for key, value in fields.items() if key not in _SETTINGS}
    if (kind := behaviour.kind_in(own) or _only_kind(node, own)) not in CONSTRAINTS:
        if kind in behaviour.KINDS:
            expectation = behaviour.load(kind, own, code)
        else:
            expectation = _check(kind, fields[kind], options)
        expectation.weight = fields["weight"].number(above=0, most=1e9) if "weight" in fields else 1
        by_default = kind in behaviour.REQUIRED_BY_DEFAULT
        expectation.required = fields["required"].flag() if "required" in fields else by_default
    elif "weight" in fields:
        raise fields["weight"].error(f"'{kind}' is a constraint, and has no weight")
    elif "required" in fields and not fields["required"].flag():
        raise fields["required"].error(f"'{kind}' is a constraint, so it is always required")
    else:
        expectation = constraint(kind, fields[kind], options, code)
    expectation.name = one_line(fields["name"].text()) if "name" in fields else ""
    return expectation


def _only_kind(node: Node, fields: Fields) -> str:
    kinds = (*CHECKS, *CONSTRAINTS, *behaviour.KINDS)
    for key in fields.keys() - set(kinds):
        raise node.error(
            f"unknown key '{one_line(key)}'; {suggestion(key, (*kinds, *_SETTINGS))} "
            "(If this is text to look for, put it in quotes.)"
        )
    if len(fields) != 1:
        raise node.error(f"an expectation is exactly one of: {', '.join(kinds)}")
    return min(fields)


def of_answer(node: Node, options: Sequence[str]) -> Expectation:
    """Loads a correct answer, or a list of accepted ones, that does not say how to check it."""
    if node.raw.unquoted and node.text() in ("null", "~"):
        raise node.error("null expects nothing; to expect that word, put it in quotes")
    texts = _texts(node) if node.is_list else [node.text()]
    letters = [choices.letter_of(text, options) for text in texts] if options else [None]
    if all(letters):
        choice = Choice(letters=dict.fromkeys(filter(None, letters)), options=options)
        return Expectation(choice=choice, weight=1)
    if len(texts) == 1 and (solved := _WORKED_SOLUTION.search(texts[0][-200:])):
        return Expectation(final_number=solved[1], weight=1)
    is_result = all(_RESULT.fullmatch(text.strip()) for text in texts)
    return Expectation(contains=Texts(any=texts), weight=1, is_result=is_result)


def constraint(kind: str, node: Node, options: Sequence[str], code: Code) -> Expectation:
    if kind == "max_latency":
        return Expectation(max_latency_seconds=node.number(above=0, most=math.inf, unit="s"))
    if kind == "max_cost":
        return Expectation(max_cost_usd=node.number(least=0, most=math.inf, unit="$"))
    if node.is_mapping and (inner_kind := behaviour.kind_in(node.fields(None))):
        expectation = behaviour.load_negated(inner_kind, node, code)
    else:
        inner = node.fields((*CHECKS, *behaviour.KINDS)) if node.is_mapping else {"any": node}
        if len(inner) != 1:
            raise node.error(f"'not' takes text, or exactly one of: {', '.join(CHECKS)}")
        expectation = _check(*inner.popitem(), options)
    expectation.negated = True
    return expectation


def _check(kind: str, node: Node, options: Sequence[str]) -> Expectation:
    match kind:
        case "any":
            return Expectation(contains=Texts(any=_texts(node)))
        case "contains":
            return Expectation(contains=Texts(any=[node.text()]))
        case "equals":
            return Expectation(equals=node.text(may_be_empty=True))
        case "regex":
            return Expectation(regex=node.pattern())
        case "final_number":
            return Expectation(final_number=_number(node))
        case "choice":
            letters = [_letter(node, text, options) for text in _texts(node)]
            return Expectation(choice=Choice(letters=letters, options=options))
    return Expectation(judge=node.text().strip())


def _texts(node: Node) -> list[str]:
    if not (texts := [item.text() for item in each(node)]):
        raise node.error(f"{node.name} is empty")
    return texts


def number_in(text: str) -> str | None:
    """Returns the number that is the whole text, or that ends a worked solution."""
    text = text.strip().replace("\u2212", "-")
    if solved := _WORKED_SOLUTION.search(text[-200:]):
        return solved[1]
    return text if _IS_NUMBER.fullmatch(text) and text.count("-") < 2 else None


def _number(node: Node) -> str:
    if not (number := number_in(node.text())):
        typed = one_line(node.text(), 60)
        raise node.error(f"'final_number' must be a number, such as 42, -0.5 or 3/4, not '{typed}'")
    return number


def _letter(node: Node, text: str, options: Sequence[str]) -> str:
    if letter := choices.letter_of(text, options):
        return letter
    last = choices.LETTERS[len(options) - 1]
    allowed = f"a letter from A to {last}" + (", or one of the choices" if options else "")
    raise node.error(f"'choice' must be {allowed}, not '{one_line(text, 60)}'")
