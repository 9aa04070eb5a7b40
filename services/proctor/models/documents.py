"""Reads JSON that someone else wrote, whatever its shape."""

import json
import re
from typing import Any

Json = dict[str, Any]


def parsed(data: bytes | str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path in JSON, or None if anything on the way is missing or of another type."""
    for key in path:
        try:
            value = None if isinstance(value, str) else value[key]
        except (LookupError, TypeError):
            return None
    return value


def objects(value: Any) -> list[Json]:
    """Returns the JSON objects in a list. A value that is not a list has none."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def keys_of(path: str) -> list[str | int]:
    """Splits a path such as `choices.0.text` or `$.choices[0].text`."""
    return [int(key) if key.isdecimal() else key for key in re.findall(r"[^.\[\]$]+", path)]
