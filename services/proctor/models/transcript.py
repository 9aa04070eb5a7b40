"""Renders model calls as readable text.

An agent sends its whole history with each call, so only the new turns are kept.
"""

import json
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from proctor.display import one_line, printable
from proctor.messages import describe_usage, dollars
from proctor.models.documents import dig
from proctor.v1.model_pb2 import Spend

_MAX_PART_CHARACTERS = 20_000
_MAX_CHARACTERS = 4 << 20
_TEXT_KEYS = (
    *("thinking", "reasoning_content", "summary", "text", "content", "refusal", "output"),
    *("tool_calls", "function", "arguments", "partial_json"),
)
_CALLS = "tool_use", "server_tool_use", "function_call", "custom_tool_call"
_RESULTS = "tool_result", "function_call_output", "custom_tool_call_output"


class Transcript:
    def __init__(self) -> None:
        self._parts: list[str] = []
        self._seen: set[tuple[int, int]] = set()
        self._calls = self._size = 0

    def add(self, request: Any, events: Sequence[Any], spend: Spend | None, fault: str) -> None:
        self._calls += 1
        model = one_line(str(dig(request, "model")))
        self._write(f"=== Call {self._calls}: {model}{_figures(spend)} ===", "")
        for position, (role, text) in enumerate(_turns(request)):
            if role != "assistant" and text and (position, hash(text)) not in self._seen:
                self._seen.add((position, hash(text)))
                self._write(f"--- {role}", text)
        if reply := "".join(map(_model_text, events)).strip():
            self._write("--- assistant", reply)
        if fault:
            self._write("--- failed", fault)

    def __str__(self) -> str:
        ending = "\n[The rest is left out.]\n" if self._size > _MAX_CHARACTERS else ""
        return printable("\n".join(self._parts)) + ending

    def _write(self, heading: str, text: str) -> None:
        if (excess := len(text) - _MAX_PART_CHARACTERS) > 0:
            half = _MAX_PART_CHARACTERS // 2
            text = f"{text[:half]}\n[... {excess:,} characters left out ...]\n{text[-half:]}"
        if self._size <= _MAX_CHARACTERS:
            # The text is indented so that it cannot be mistaken for a heading.
            self._parts.append(f"{heading}\n{textwrap.indent(text, '  ')}".strip() + "\n")
            self._size += len(self._parts[-1])


def _figures(spend: Spend | None) -> str:
    if not (spend and spend.HasField("usage")):
        return ""
    cost = dollars(spend.cost_usd) if spend.HasField("cost_usd") else "cost unknown"
    return f", {describe_usage(spend.usage)}, {cost}"


def _turns(request: Any) -> Iterator[tuple[str, str]]:
    yield "system", _text(dig(request, "system") or dig(request, "instructions")).strip()
    turns = dig(request, "messages") or dig(request, "input")
    for turn in turns if isinstance(turns, list) else [{"role": "user", "content": turns}]:
        is_result = dig(turn, "type") in _RESULTS or dig(turn, "content", 0, "type") in _RESULTS
        role = "tool" if is_result else one_line(str(dig(turn, "role") or "assistant"), 30)
        yield role, _text(turn).strip()


def _model_text(event: Any) -> str:
    """Returns the model's text in a whole reply, or in one event of a stream."""
    kind, choice = str(dig(event, "type")), dig(event, "choices", 0)
    if kind.startswith("response."):
        return f"{_text(dig(event, 'item'))}\n" if kind == "response.output_item.done" else ""
    if choice:
        return _text(dig(choice, "message") or dig(choice, "delta"))
    return _text(dig(event, "content_block") or dig(event, "delta") or event)


def _text(value: Any, depth: int = 0) -> str:
    if isinstance(value, list) and depth < 10:
        return "\n".join(_text(item, depth + 1) for item in value)
    if not isinstance(value, dict) or depth >= 10:
        return value if isinstance(value, str) else ""
    if "image" in str(value.get("type")):
        return "[a picture]"
    opening = ""
    if value.get("name") and (value.get("type") in _CALLS or "arguments" in value):
        given = value.get("input") or ""
        opening = f"\n[{value['name']}] {given if isinstance(given, str) else json.dumps(given)}"
    return opening + "".join(_text(value.get(key), depth + 1) for key in _TEXT_KEYS)
