"""Describes a tool's parameters as a JSON schema, and checks a call's arguments against it."""

from __future__ import annotations

import contextlib
import enum
import inspect
import json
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


def checked(value: Any, schema: dict[str, Any], name: str = "the arguments") -> Any:
    """Returns the value as the tool should get it. Raises ValueError if it does not fit."""
    for option in schema.get("anyOf", ()):
        with contextlib.suppress(ValueError):
            return checked(value, option, name)
    if "anyOf" in schema:
        raise ValueError(f"{name} cannot be {json.dumps(value)}")
    if (kind := schema.get("type")) is None:
        return value
    if kind in ("integer", "number") and isinstance(value, str):
        with contextlib.suppress(ValueError):  # frameworks accept a number in quotes too
            value = json.loads(value)
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind not in (_TYPES[type(value)], "number" if type(value) is int else ""):
        raise ValueError(f"{name} must be of the type {kind}, not {json.dumps(value)}")
    if value not in schema.get("enum", [value]):
        raise ValueError(f"{name} must be one of {json.dumps(schema['enum'])}")
    if "items" in schema:
        return [checked(item, schema["items"], f"an item of {name}") for item in value]
    if (properties := schema.get("properties")) is None:
        return value
    for key in sorted(set(schema["required"]) - value.keys()):
        raise ValueError(f"'{key}' is missing")
    for key in sorted(value.keys() - properties.keys()):
        raise ValueError(f"there is no argument '{key}'; choose from: {', '.join(properties)}")
    return {key: checked(item, properties[key], f"'{key}'") for key, item in value.items()}
