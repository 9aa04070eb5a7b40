"""Compares JSON values, and checks an answer or a state against a path or a schema."""

import json
import math
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

import regex

from proctor.display import one_line
from proctor.kinds.suite.score import matching
from proctor.kinds.suite.score.checks import Finding
from proctor.v1.suite_pb2 import ValueCheck

MISSING: Any = object()
_FENCED = re.compile(r"```(?:json)?\s*\n(.*?)```", re.S | re.I)
_LITERAL = re.compile(r"true|false|-?(0|[1-9]\d{0,99})(\.\d{1,99})?")
_STEP = re.compile(r"""\[(?:"([^"]*)"|'([^']*)')\]|([^.\[\]]+)""")


def json_in(text: str) -> Any:
    """Returns the JSON that is the whole text or its only code block, or else MISSING."""
    blocks = _FENCED.findall(text)
    for candidate in text, *(blocks if len(blocks) == 1 else ()):
        try:
            return json.loads(candidate, parse_constant=_refuse)
        except (ValueError, RecursionError):
            continue
    return MISSING


def same(wanted: Any, found: Any, *, subset: bool = False) -> bool:
    """A number equals the text that spells it, since files and models often mix the two up."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        has_keys = wanted.keys() <= found.keys() if subset else wanted.keys() == found.keys()
        return has_keys and all(same(wanted[key], found[key], subset=subset) for key in wanted)
    if isinstance(wanted, list) and isinstance(found, list):
        pairs = zip(wanted, found, strict=False)
        return len(wanted) == len(found) and all(same(*pair, subset=subset) for pair in pairs)
    if isinstance(wanted, str) and isinstance(found, str):
        return unicodedata.normalize("NFC", wanted) == unicodedata.normalize("NFC", found)
    wanted, found = _typed(wanted), _typed(found)
    if isinstance(wanted, bool) != isinstance(found, bool):
        return False
    if {type(wanted), type(found)} in ({float}, {int, float}) and max(
        abs(wanted), abs(found)
    ) < 1e9:
        return math.isclose(wanted, found, rel_tol=1e-12, abs_tol=1e-9)  # as 0.1 + 0.2 is 0.3
    return bool(wanted == found)


def check_value(check: ValueCheck, whole: Any) -> Finding:
    found = whole
    for step in _STEP.finditer(check.path):
        key = step[step.lastindex or 0]
        if isinstance(found, list) and re.fullmatch(r"-?\d{1,9}", key):
            found = found[int(key)] if -len(found) <= int(key) < len(found) else MISSING
        else:
            found = found.get(key, MISSING) if isinstance(found, dict) else MISSING
        if found is MISSING:
            return Finding(False, f"there is no {one_line(check.path[: step.end()], 100)}")
    shown = f"it is {one_line(json.dumps(found, ensure_ascii=False), 200)}"
    match check.WhichOneof("test"):
        case "equals_json":
            return Finding(same(json.loads(check.equals_json), found), shown)
        case "contains_json":
            return Finding(_contains(found, json.loads(check.contains_json)), shown)
        case "count":
            return Finding(isinstance(found, list | dict) and len(found) == check.count, shown)
    return Finding(True, shown if check.path else "")


def check_schema(schema_json: str, value: Any) -> Finding:
    import referencing.exceptions  # slow imports
    from jsonschema import exceptions, validators

    def pattern(_: Any, wanted: str, text: Any, __: Any) -> Iterator[exceptions.ValidationError]:
        if isinstance(text, str) and not regex.search(
            wanted, text, timeout=matching.REGEX_SECONDS, concurrent=True
        ):
            yield exceptions.ValidationError(f"{text!r} does not match {wanted!r}")

    schema = json.loads(schema_json)
    kind = validators.extend(validators.validator_for(schema), {"pattern": pattern})  # type: ignore[no-untyped-call]
    schema.pop("$schema", None)  # or a reference to the whole schema would skip our `pattern`
    try:
        # With an empty registry, a reference to a URL is never fetched.
        errors = kind(schema, registry=referencing.Registry()).iter_errors(value)
        error = exceptions.best_match(errors)
    except (
        referencing.exceptions.Unresolvable,
        RecursionError,
        TimeoutError,
        regex.error,
    ) as problem:
        return Finding(None, one_line(f"the schema could not be applied: {problem}"))
    if not error:
        return Finding(True)
    return Finding(False, one_line(f"at {error.json_path}, {error.message}"))


def _contains(found: Any, wanted: Any) -> bool:
    if isinstance(found, str):
        return matching.contains(found, wanted if isinstance(wanted, str) else json.dumps(wanted))
    if isinstance(found, list):
        return any(same(wanted, item, subset=True) for item in found)
    if isinstance(found, dict) and isinstance(wanted, dict):
        return any(same(wanted, item, subset=True) for item in (found, *found.values()))
    return isinstance(found, dict) and str(wanted) in found


def _typed(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) and _LITERAL.fullmatch(value) else value


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not JSON")
