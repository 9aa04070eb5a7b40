"""Anthropic's Messages API."""

import base64
from collections.abc import Sequence
from typing import Any

from proctor.models.documents import Json, dig, objects
from proctor.models.providers.api import NO_REPLY, Content, ToolCall, ToolResult, Tools, Turn
from proctor.v1 import model_pb2 as pb

NAME, SDK, PATH, TURNS = "messages", "anthropic", "/v1/messages", "messages"
LIMITS: tuple[str, ...] = ("max_tokens",)
# A request must have a token limit, and Claude's thinking counts against it. The first figure is
# about the most that Anthropic's SDK asks for without a stream. Other models may allow less.
_CLAUDE_LIMIT, _OTHER_LIMIT = 21_000, 8192
_NOTHING = "[empty message]"  # every turn must have some text
STOP_REASONS = {
    "max_tokens": pb.STOP_REASON_CUT_OFF,
    "model_context_window_exceeded": pb.STOP_REASON_CONTEXT_FULL,
    "refusal": pb.STOP_REASON_REFUSED,
    "tool_use": pb.STOP_REASON_TOOL_CALL,
    **dict.fromkeys(
        ("pause_turn", "schema_enforcement_failed", "server_timeout", "compaction"),
        pb.STOP_REASON_UNFINISHED,
    ),
}


def request(model: str, system: str, turns: Sequence[Turn]) -> Json:
    body = {
        "model": model,
        "max_tokens": _CLAUDE_LIMIT if "claude" in model else _OTHER_LIMIT,
        "messages": [t if t["content"].strip() else {**t, "content": _NOTHING} for t in turns],
    }
    return body | {"system": system} if system else body


def stream_options(request: Json) -> Json:
    return {}


def json_options(name: str, schema: Json) -> list[Json]:
    return [{"output_config": {"format": {"type": "json_schema", "schema": schema}}}]


def tool_options(tools: Tools) -> Json:
    described = [
        {"name": name, "description": tool["description"], "input_schema": tool["parameters"]}
        for name, tool in tools.items()
    ]
    return {"tools": _marked_for_the_cache(described)}


def for_sending(turns: list[Json]) -> list[Json]:
    # Each request repeats the previous one. Only this format must be asked to cache it.
    *earlier, last = turns
    if isinstance(last["content"], list):
        last = last | {"content": _marked_for_the_cache(last["content"])}
    return [*earlier, last]


def user_turn(text: str, pictures: Sequence[bytes] = ()) -> Json:
    return {"role": "user", "content": _blocks(text, pictures) if pictures else text}


def model_turns(reply: Json) -> tuple[list[Json], list[ToolCall]]:
    # A reply may have an empty text block, or end on its thinking. A request may do neither.
    blocks = [
        block
        for block in objects(reply.get("content"))
        if block.get("type") != "text" or str(block.get("text")).strip()
    ]
    if not blocks or "thinking" in str(blocks[-1].get("type")):
        blocks.append({"type": "text", "text": NO_REPLY})
    calls = [
        ToolCall(str(block.get("id")), str(block.get("name")), block.get("input"))
        for block in blocks
        if block.get("type") == "tool_use"
    ]
    return [{"role": "assistant", "content": blocks}], calls


def result_turns(results: Sequence[ToolResult]) -> list[Json]:
    blocks = [
        {
            "type": "tool_result",
            "tool_use_id": each.call.id,
            "content": _blocks(each.text, [each.png] if each.png else []),
        }
        for each in results
    ]
    return [{"role": "user", "content": blocks}]


def read_whole(reply: Json, content: Content) -> None:
    content.take_envelope(reply)
    for block in objects(reply.get("content")):
        _read_block(block, content)
    content.stop_reason = STOP_REASONS.get(str(reply.get("stop_reason")), content.stop_reason)
    content.complete = isinstance(reply.get("content"), list)


def read_event(event: Json, content: Content) -> None:
    content.take_envelope(event.get("message") or event)
    match event.get("type"):
        case "message_start":  # its usage has an output count, but not the final one
            content.is_usage_partial = True
        case "content_block_start" | "content_block_delta":
            _read_block(event.get("content_block") or event.get("delta"), content)
        case "message_delta":
            ending = str(dig(event, "delta", "stop_reason"))
            content.stop_reason = STOP_REASONS.get(ending, content.stop_reason)
        case "message_stop":
            content.complete, content.is_usage_partial = True, False


def _marked_for_the_cache(blocks: list[Json]) -> list[Json]:
    """Marks the last block, since not every cloud accepts `cache_control` on the whole request."""
    return [*blocks[:-1], blocks[-1] | {"cache_control": {"type": "ephemeral"}}]


def _read_block(block: Any, content: Content) -> None:
    content.add_text(dig(block, "text"))
    content.generated.append(block)
    content.has_output = True


def _blocks(text: str, pictures: Sequence[bytes]) -> list[Json]:
    sources = [
        {"type": "base64", "media_type": "image/png", "data": base64.b64encode(png).decode()}
        for png in pictures
    ]
    return [{"type": "text", "text": text}, *({"type": "image", "source": s} for s in sources)]
