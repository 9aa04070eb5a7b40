"""Reads the usage figures of providers and frameworks as disjoint counts."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from proctor.models.documents import dig, objects


@dataclass(frozen=True)
class Counts:
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the part of `cache_write` that is kept for an hour
    web_searches: int = 0
    is_sum: bool = False  # of several calls
    is_partial: bool = False  # the call did paid work that these counts leave out


# Providers name the same figure differently. Each name is a dotted path, in snake case.
_INPUT = "prompt_tokens", "input_tokens", "prompt_token_count"
_OUTPUT = "completion_tokens", "output_tokens", "candidates_token_count"
_TOTAL = "total_tokens", "total_token_count"
# OpenAI, DeepSeek, Gemini and LangChain count cached tokens inside the input.
_READ_INSIDE = (
    *("prompt_tokens_details.cached_tokens", "input_tokens_details.cached_tokens", "cached_tokens"),
    *("prompt_cache_hit_tokens", "cached_content_token_count", "input_token_details.cache_read"),
)
_WRITTEN_INSIDE = (
    *("prompt_tokens_details.cache_write_tokens", "input_tokens_details.cache_write_tokens"),
    *("prompt_tokens_details.cache_creation_tokens", "input_token_details.cache_creation"),
    "prompt_tokens_details.created_cache_tokens",
)
# Anthropic, Bedrock and Proctor count cached tokens separately from the input.
_READ_BESIDE = "cache_read_input_tokens", "cache_read_tokens"
_WRITTEN_BESIDE = "cache_creation_input_tokens", "cache_write_tokens", "cache_write_input_tokens"
_FOR_AN_HOUR = "ephemeral_1h_input_tokens", "cache_write_1h_tokens"
_CACHED = {*_READ_INSIDE, *_WRITTEN_INSIDE, *_READ_BESIDE, *_WRITTEN_BESIDE, *_FOR_AN_HOUR}
# Any other figure with such a name changes the price in a way that we do not know.
_HAS_OWN_PRICE = re.compile(r"cach|audio|flex|priority|unmeasured")
_ONLY_A_BREAKDOWN = re.compile(
    r"^attribution\.|(ephemeral_(5m|1h)_input|ttl_30m|prompt_cache_miss)_tokens$"
)


def read_usage(usage: object) -> Counts | None:
    """Returns None if the usage has an unknown shape, since a guess would give a wrong cost."""
    figures = dict(_figures(usage))

    def figure(names: tuple[str, ...]) -> int:
        return max(figures.get(name, 0) for name in names)

    if figures.keys().isdisjoint(_INPUT) or figures.keys().isdisjoint(_OUTPUT):
        return None
    if any(count and _is_unknown(name) for name, count in figures.items()):
        return None
    input_tokens, output, total = figure(_INPUT), figure(_OUTPUT), figure(_TOTAL)
    input_tokens += figures.get("tool_use_prompt_token_count", 0)
    output += figures.get("thoughts_token_count", 0)
    read, written = figure(_READ_INSIDE), figure(_WRITTEN_INSIDE)
    is_chat = "prompt_tokens" in figures
    is_pydantic_ai = "requests" in figures or dig(usage, "details") is not None
    if not (read or written or is_chat or is_pydantic_ai):
        input_tokens += figure(_READ_BESIDE) + figure(_WRITTEN_BESIDE)
    read, written = read or figure(_READ_BESIDE), written or figure(_WRITTEN_BESIDE)
    if is_chat:  # some compatible servers have the reasoning only in the total
        output = max(output, total - input_tokens)
    elif total and total != input_tokens + output:
        return None
    for_an_hour = max((n for name, n in figures.items() if name.endswith(_FOR_AN_HOUR)), default=0)
    # LangChain may report cache writes only as a breakdown by lifetime.
    written = written or sum(
        n for name, n in figures.items() if name.startswith("input_token_details.ephemeral")
    )
    if read + written > input_tokens:
        return None
    return Counts(
        *(input_tokens - read - written, output, read, written, min(written, for_an_hour)),
        web_searches=figures.get("server_tool_use.web_search_requests", 0),
        is_sum=figures.get("requests", 1) > 1,
        is_partial=_lists_extras(usage),
    )


def _lists_extras(usage: Any) -> bool:
    """Whether the usage lists paid work that the counts do not capture.

    Gemini lists audio by modality. Anthropic lists compactions and other models' work, and leaves
    them out of its totals.
    """
    parts = (part for value in usage.values() for part in objects(value))
    return any(
        part.get("type", "message") != "message" or "AUDIO" in str(part.get("modality"))
        for part in parts
    )


def _figures(usage: object, prefix: str = "") -> Iterator[tuple[str, int]]:
    for key, value in usage.items() if isinstance(usage, dict) else ():
        if isinstance(value, dict) and prefix.count(".") < 3:
            yield from _figures(value, f"{prefix}{_snake_case(key)}.")
        elif (count := _count(value)) is not None:
            yield prefix + _snake_case(key), count


@functools.lru_cache(maxsize=256)
def _snake_case(key: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key)).lower()


@functools.lru_cache(maxsize=256)
def _is_unknown(name: str) -> bool:
    name = name.removeprefix("details.")  # where Pydantic AI repeats the provider's figures
    is_known = name in _CACHED or _ONLY_A_BREAKDOWN.search(name)
    return bool(_HAS_OWN_PRICE.search(name)) and not is_known


def _count(value: Any) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 16:
        return int(value)  # protobuf JSON writes 64-bit integers as strings
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return int(value) if is_whole and 0 <= value < 10**15 else None
