"""Describes a function's parameters as a JSON schema, so that a model can call it."""

from __future__ import annotations

import enum
import inspect
import typing
from collections.abc import Callable
from typing import Any

_TYPES = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


def describe_tool(function: Callable[..., Any]) -> dict[str, Any]:
    """The first parameter is the state, which the caller does not give."""
    _, *parameters = inspect.signature(function).parameters.values()
    hints = typing.get_type_hints(function, include_extras=True)
    return {
        "description": inspect.getdoc(function) or function.__name__.replace("_", " "),
        "parameters": {
            "type": "object",
            "properties": {each.name: _schema(hints.get(each.name, Any)) for each in parameters},
            "required": [each.name for each in parameters if each.default is each.empty],
            "additionalProperties": False,
        },
    }


def _schema(hint: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin is typing.Annotated:
        notes = [each for each in arguments[1:] if isinstance(each, str)]
        return {**_schema(arguments[0]), **({"description": " ".join(notes)} if notes else {})}
    if origin is typing.Literal and not isinstance(arguments[0], enum.Enum):
        return {"type": _TYPES[type(arguments[0])], "enum": list(arguments)}
    if origin is typing.Union or getattr(origin, "__name__", "") == "UnionType":
        return {"anyOf": [_schema(each) for each in arguments]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0] if arguments else Any)}
    if origin in _TYPES:
        return {"type": _TYPES[origin]}
    if hint is Any:
        return {}
    raise TypeError(
        f"a tool cannot take a {getattr(hint, '__name__', hint)}; "
        "use str, int, float, bool, list, dict or Literal"
    )
