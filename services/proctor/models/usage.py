"""Reads each provider's usage figures as disjoint counts."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Counts:
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour
    web_searches: int = 0


def read_usage(usage: object) -> Counts | None:
    """Takes Anthropic's shape, either of OpenAI's, or Proctor's own. None if it is none of them."""
    output = _count(usage, "completion_tokens")
    output = _count(usage, "output_tokens") if output is None else output
    given = _count(usage, "prompt_tokens")
    given = _count(usage, "input_tokens") if given is None else given
    if given is None or output is None:
        return None
    # OpenAI counts cached tokens inside the input; the others count them beside it.
    details = dig(usage, "prompt_tokens_details") or dig(usage, "input_tokens_details")
    inside = [_count(details, name) or 0 for name in ("cached_tokens", "cache_write_tokens")]
    if dig(usage, "prompt_tokens") is not None:
        # Compatible servers: some report cache writes as Anthropic does, and some have reasoning
        # only in the total.
        inside[1] = inside[1] or _count(usage, "cache_creation_input_tokens") or 0
        output = max(output, (_count(usage, "total_tokens") or 0) - given)
    if sum(inside) > given:
        return None
    if any(inside) or dig(usage, "prompt_tokens") is not None:
        return Counts(given - sum(inside), output, *inside)
    read = _count(usage, "cache_read_input_tokens") or _count(usage, "cache_read_tokens") or 0
    write = _count(usage, "cache_creation_input_tokens") or _count(usage, "cache_write_tokens") or 0
    for_an_hour = _count(dig(usage, "cache_creation"), "ephemeral_1h_input_tokens") or 0
    searches = _count(dig(usage, "server_tool_use"), "web_search_requests") or 0
    return Counts(given, output, read, write, min(write, for_an_hour), searches)


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path in JSON, or None if anything on the way is missing or of another type."""
    for key in path:
        try:
            value = None if isinstance(value, str) else value[key]
        except (LookupError, TypeError):
            return None
    return value


def _count(usage: object, name: str) -> int | None:
    value = dig(usage, name)
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        return int(value)  # as protobuf JSON has it
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole and 0 <= value < 10**15 else None
