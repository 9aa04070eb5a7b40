"""Turns what an agent's function returns into the JSON of a reply."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from . import frameworks
from .values import AWAITS_APPROVAL, is_record, plain

_KEYS = (
    *("output", "error", "tool_calls", "context", "messages", "state", "structured_response"),
    *("usage", "model", "cost_usd", "service_tier", "speed"),
)


def as_reply(value: Any) -> dict[str, Any] | None:
    """Returns None for a value that is no answer. Its text might hold the right words by chance."""
    reply = frameworks.as_reply(value) or _as_mapping(value)
    if reply.get(AWAITS_APPROVAL) or reply.get("__interrupt__"):
        return {AWAITS_APPROVAL: True}
    output = reply.get("output")
    is_json = isinstance(output, (str, Mapping)) or (
        isinstance(output, list) and output is not value
    )
    is_structured = is_record(output) and not _is_a_models(output)
    if not (is_json or is_structured or (output is None and reply.get("messages"))):
        return None
    return {key: _plain_or_mark(key, reply[key]) for key in _KEYS if key in reply}


def _as_mapping(value: Any) -> Mapping[str, Any]:
    if is_record(value) and _is_a_models(value):
        fields = plain(value)
        messages = [choice.get("message") for choice in fields.get("choices") or []]
        messages = messages or fields.get("output") or [fields]
        return {"messages": messages, **{k: fields.get(k) for k in ("usage", "model")}}
    if is_record(value) and hasattr(value, "output"):
        value = {key: getattr(value, key) for key in _KEYS if hasattr(value, key)}
    reply = value if isinstance(value, Mapping) else {"output": value}
    output = reply.get("output")
    return {**reply, "output": str(output)} if isinstance(output, (int, float)) else reply


def _is_a_models(record: Any) -> bool:
    """Whether this is a provider's response or a framework's message, and not an answer."""
    has_usage = hasattr(record, "usage") or hasattr(record, "usage_metadata")
    return has_usage and (hasattr(record, "id") or not hasattr(record, "output"))


def _plain_or_mark(key: str, value: Any) -> Any:
    try:
        return plain(value)
    except ValueError as error:
        if key == "output":
            raise
        return f"({error})"  # what the agent says beside its answer must not cost it the answer
