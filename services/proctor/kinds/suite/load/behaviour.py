"""Loads the expectations that look beyond an answer's text: tools, JSON, state and Python."""

import json
from typing import Any

from proctor.display import one_line, suggestion
from proctor.kinds.suite.load.code import Code, value_of
from proctor.loader.nodes import Fields, Node
from proctor.v1.suite_pb2 import Expectation, ToolCheck, ValueCheck

_COUNTS = "count", "min_count", "max_count"
_TESTS = "equals", "contains", "count"
# The further keys that each kind takes.
KINDS = {
    "tool": ("arguments", "after", *_COUNTS),
    "json": _TESTS,
    "state": _TESTS,
    "json_schema": (),
    "grounded": (),
    "python": (),
}
REQUIRED_BY_DEFAULT = "tool", "state"


def kind_in(fields: Fields) -> str | None:
    return next((kind for kind in KINDS if kind in fields), None)


def load(kind: str, fields: Fields, code: Code) -> Expectation:
    """`fields` are the expectation's keys, without its weight and other settings."""
    for key in fields.keys() - {kind, *KINDS[kind]}:
        hint = suggestion(key, KINDS[kind]) if KINDS[kind] else "write it as another expectation"
        raise fields[key].error(f"'{one_line(key)}' does not go with '{kind}'; {hint}")
    node = fields[kind]
    match kind:
        case "tool":
            return Expectation(tool=_tool(fields, code))
        case "json":
            return Expectation(json=_value(node, fields))
        case "state":
            code.check_state_path((check := _value(node, fields)).path)
            return Expectation(state=check)
        case "json_schema":
            return Expectation(json_schema=code.schema(node))
        case "python":
            return Expectation(python=code.check(node))
    if not node.flag():
        raise node.error("'grounded' can only be true; to leave it unchecked, remove it")
    return Expectation(grounded=True)


def load_negated(kind: str, node: Node, code: Code) -> Expectation:
    fields = node.fields(None)
    if kind in ("grounded", "python"):
        raise node.error(f"'not' does not take '{kind}'")
    if kind == "tool" and not fields.keys().isdisjoint(_COUNTS):
        raise node.error("'not' means that there is no such call; to allow some, use 'max_count'")
    return load(kind, fields, code)


def _tool(fields: Fields, code: Code) -> ToolCheck:
    arguments = fields["arguments"].fields(None) if "arguments" in fields else {}
    check = ToolCheck(name=code.tool(fields["tool"], arguments), min_count=1)
    if "after" in fields:
        check.after = code.tool(fields["after"])
    if "arguments" in fields:
        check.arguments_json = _as_json(value_of(fields["arguments"]))
    counts = {key: fields[key].whole_number() for key in _COUNTS if key in fields}
    if "count" in counts and len(counts) > 1:
        raise fields["count"].error("give either 'count', or 'min_count' and 'max_count'")
    if counts:
        check.min_count = counts.get("count", counts.get("min_count", 0))
    if (most := counts.get("count", counts.get("max_count"))) is not None:
        if most < check.min_count:
            raise fields["max_count"].error("'max_count' is less than 'min_count'")
        check.max_count = most
    elif not check.min_count:
        raise fields["min_count"].error("any number of calls would pass; add 'max_count'")
    return check


def _value(path: Node, fields: Fields) -> ValueCheck:
    check = ValueCheck(path=path.text(may_be_empty=True).strip().removeprefix("$").strip("."))
    if path.raw.unquoted and check.path.lower() == "true":  # as in `json: true`
        check.path = ""
    tests = [key for key in _TESTS if key in fields]
    if tests[1:]:
        raise fields[tests[1]].error(f"give only one of: {', '.join(_TESTS)}")
    if "count" in fields:
        check.count = fields["count"].whole_number()
    elif tests:
        setattr(check, f"{tests[0]}_json", _as_json(value_of(fields[tests[0]])))
    return check


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
