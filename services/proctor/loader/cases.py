"""Loads one case of a suite. Every kind of case file comes here as the same nodes."""

import math
from collections.abc import Iterator

from proctor.display import one_line, suggestion
from proctor.loader import promptfoo
from proctor.loader.nodes import Fields, Node
from proctor.v1.suite_pb2 import Case, Expectation, Texts, Turn

INPUT_NAMES = "input", "question", "prompt", "query", "message"
EXPECT_NAMES = (
    "expect",
    "expected",
    "answer",
    "expected_output",
    "expected_answer",
    "ideal",
    "target",
)
GATES = "not", "max_latency", "max_cost"
CHECKS = "contains", "any", "equals", "regex", "judge"
_KEYS = "id", "history", "tags", "pass_threshold", "notes", "promptfoo"
_ROLES = "user", "assistant"


def load(node: Node, number: int, threshold: float) -> Case:
    fields = node.fields((*_KEYS, *INPUT_NAMES, *EXPECT_NAMES, *GATES))
    inputs = [fields[name] for name in INPUT_NAMES if name in fields]
    if len(inputs) != 1:
        raise node.error("a case needs exactly one 'input', which may be empty")
    given_id = one_line(fields["id"].text(may_be_empty=True)) if "id" in fields else ""
    case = Case(id=given_id or f"case-{number}", pass_threshold=threshold)
    case.question.input = inputs[0].text(may_be_empty=True)
    case.question.history.extend(map(_turn, _each(fields.get("history"))))
    case.tags.extend(one_line(tag.text()) for tag in _each(fields.get("tags")))
    # Beside `expected`, an `answer` is more likely what some agent once said.
    expected = [name for name in fields if name.startswith("expect")] or EXPECT_NAMES
    for name, value in fields.items():
        if name in expected:
            case.expectations.extend(_expectation(item) for item in _each(value))
        elif name in GATES:
            case.expectations.append(_gate(name, value))
        elif name == "promptfoo":
            case.expectations.extend(promptfoo.load(cell) for cell in _each(value))
            case.pass_threshold = 1  # as there, every assertion must hold
    if "pass_threshold" in fields:
        case.pass_threshold = fields["pass_threshold"].share()
    if not case.expectations:
        raise node.error(f"the case '{case.id}' expects nothing, so any answer would pass")
    return case


def _each(node: Node | None) -> Iterator[Node]:
    """A list's items; or a lone value, as a list of one."""
    if node and not node.is_empty:
        yield from node.items() if node.is_list else [node]


def _turn(node: Node) -> Turn:
    fields = node.fields(("role", "content", *_ROLES))
    if fields.keys() == {"role", "content"}:
        return Turn(
            role=fields["role"].choice(_ROLES), content=fields["content"].text(may_be_empty=True)
        )
    if len(fields) != 1 or (role := min(fields)) not in _ROLES:
        raise node.error("a turn is either 'user: TEXT' or 'assistant: TEXT'")
    return Turn(role=role, content=fields[role].text(may_be_empty=True))


def _expectation(node: Node) -> Expectation:
    if not node.is_mapping:
        if node.raw.unquoted and node.text() in ("null", "~"):
            raise node.error("null expects nothing; to expect that word, put it in quotes")
        return Expectation(contains=Texts(any=[node.text()]), weight=1)
    known = (*CHECKS, *GATES, "weight", "name")
    fields = node.fields(None)
    for key in fields.keys() - set(known):
        raise node.error(
            f"unknown key '{one_line(key)}'; {suggestion(key, known)} "
            "(If this is text to look for, put it in quotes.)"
        )
    if len(kinds := fields.keys() - {"weight", "name"}) != 1:
        raise node.error(f"an expectation is exactly one of: {', '.join((*CHECKS, *GATES))}")
    if (kind := kinds.pop()) not in GATES:
        expectation = _check(kind, fields[kind])
        expectation.weight = _weight(fields)
    elif "weight" in fields:
        raise fields["weight"].error(f"'{kind}' is a gate, and has no weight")
    else:
        expectation = _gate(kind, fields[kind])
    expectation.name = one_line(fields["name"].text()) if "name" in fields else ""
    return expectation


def _weight(fields: Fields) -> float:
    return fields["weight"].number(above=0, most=1e9) if "weight" in fields else 1


def _check(kind: str, node: Node) -> Expectation:
    match kind:
        case "any":
            if not (texts := [item.text() for item in _each(node)]):
                raise node.error(f"{node.name} is empty")
            return Expectation(contains=Texts(any=texts))
        case "contains":
            return Expectation(contains=Texts(any=[node.text()]))
        case "equals":
            return Expectation(equals=node.text(may_be_empty=True))
        case "regex":
            return Expectation(regex=node.pattern())
    return Expectation(judge=node.text().strip())


def _gate(kind: str, node: Node) -> Expectation:
    if kind == "max_latency":
        return Expectation(max_latency_seconds=node.number(above=0, most=math.inf, unit="s"))
    if kind == "max_cost":
        return Expectation(max_cost_usd=node.number(least=0, most=math.inf, unit="$"))
    inner = node.fields(CHECKS) if node.is_mapping else {"any": node}
    if len(inner) != 1:
        raise node.error(f"'not' takes text, or exactly one of: {', '.join(CHECKS)}")
    expectation = _check(*inner.popitem())
    expectation.negated = True
    return expectation
