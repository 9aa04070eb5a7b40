"""OpenAI's Chat Completions, which most other servers speak too."""

from collections.abc import Sequence
from typing import Any

from proctor.models.documents import Json, dig, objects, parsed
from proctor.models.providers import messages
from proctor.models.providers.api import (
    NO_REPLY,
    Content,
    ToolCall,
    ToolResult,
    Tools,
    Turn,
    data_url,
    with_readable_arguments,
)
from proctor.v1 import model_pb2 as pb

NAME, SDK, PATH, TURNS = "chat", "openai", "/chat/completions", "messages"
LIMITS: tuple[str, ...] = "max_completion_tokens", "max_tokens"
# The options that Responses does not have.
OWN_OPTIONS = {
    *(*LIMITS, "audio", "frequency_penalty", "function_call", "functions", "logit_bias"),
    *("logprobs", "modalities", "n", "prediction", "presence_penalty", "reasoning_effort"),
    *("response_format", "seed", "stop", "verbosity", "web_search_options"),
}
# The keys for a model's reasoning or its signature. Servers need them back with a tool's result.
_REASONING = (
    *("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks", "extra_content"),
)
_FILTERED = (
    *("content_filter", "safety", "image_safety", "recitation", "prohibited_content"),
    *("blocklist", "sensitive", "spii", "language"),
)
_UNFINISHED = (
    *("function_call_filter", "malformed_function_call", "too_many_tool_calls", "repetition"),
    "other",
)
# Any other finish reason counts as a normal stop, since servers have many words for that.
_STOP_REASONS = {
    **messages.STOP_REASONS,  # a proxy may pass on Anthropic's stop reasons unchanged
    **dict.fromkeys(_FILTERED, pb.STOP_REASON_FILTERED),
    **dict.fromkeys(_UNFINISHED, pb.STOP_REASON_UNFINISHED),
    "length": pb.STOP_REASON_CUT_OFF,
    "model_length": pb.STOP_REASON_CONTEXT_FULL,
    **dict.fromkeys(
        ("tool_calls", "function_call", "unexpected_tool_call"), pb.STOP_REASON_TOOL_CALL
    ),
}
_FAILURES = "error", "abort", "cancelled", "network_error", "insufficient_system_resource"


def has_own_options(options: Json) -> bool:
    """Whether these options were written for this format, and would not fit Responses."""
    has_tools = any("function" in tool for tool in objects(options.get("tools")))
    asks_for_usage = dig(options, "stream_options", "include_usage") is not None
    return has_tools or asks_for_usage or not OWN_OPTIONS.isdisjoint(options)


def request(model: str, system: str, turns: Sequence[Turn]) -> Json:
    opening = [{"role": "system", "content": system}] if system else []
    return {"model": model, "messages": [*opening, *turns]}


def stream_options(request: Json) -> Json:
    if dig(request, "stream_options", "include_usage"):
        return {}
    return {"stream_options": {"include_usage": True}}


def json_options(name: str, schema: Json) -> list[Json]:
    strict = {"name": name, "strict": True, "schema": schema}
    return [
        {"response_format": {"type": "json_schema", "json_schema": strict}},
        {"response_format": {"type": "json_object"}},
    ]


def tool_options(tools: Tools) -> Json:
    functions = [{"name": name, **tool} for name, tool in tools.items()]
    return {"tools": [{"type": "function", "function": each} for each in functions]}


def for_sending(turns: list[Json]) -> list[Json]:
    return turns


def user_turn(text: str, pictures: Sequence[bytes] = ()) -> Json:
    images = [{"type": "image_url", "image_url": {"url": data_url(png)}} for png in pictures]
    return {
        "role": "user",
        "content": [{"type": "text", "text": text}, *images] if images else text,
    }


def model_turns(reply: Json) -> tuple[list[Json], list[ToolCall]]:
    message = dig(reply, "choices", 0, "message") or {}  # a filtered reply of Gemini's has none
    uses = objects(message.get("tool_calls"))
    sent = [use | {"function": with_readable_arguments(use.get("function"))} for use in uses]
    turn: Json = {"role": "assistant", "tool_calls": sent} if uses else {"role": "assistant"}
    turn["content"] = message.get("content") or (None if uses else NO_REPLY)
    turn |= {key: message[key] for key in _REASONING if message.get(key) is not None}
    calls = [
        ToolCall(
            str(use.get("id")),
            str(dig(use, "function", "name")),
            parsed(str(dig(use, "function", "arguments") or "{}")),
        )
        for use in uses
    ]
    return [turn], calls


def result_turns(results: Sequence[ToolResult]) -> list[Json]:
    turns = [{"role": "tool", "tool_call_id": one.call.id, "content": one.text} for one in results]
    # Only a user's message can hold a picture.
    pictures = [each.png for each in results if each.png]
    return [*turns, user_turn("The tools' pictures:", pictures)] if pictures else turns


def read_whole(reply: Json, content: Content) -> None:
    message = dig(reply, "choices", 0, "message")
    _read(reply, message, content)
    content.complete |= isinstance(message, dict)


def read_event(event: Json, content: Content) -> None:
    _read(event, dig(event, "choices", 0, "delta"), content)


def _read(body: Json, message: Any, content: Content) -> None:
    content.take_envelope(body)
    if isinstance(message, dict):
        content.generated.append(message)
        content.has_output |= any(value for key, value in message.items() if key != "role")
        text = message.get("content")
        content.add_text(text, *(part.get("text") for part in objects(text)))
        if message.get("refusal"):
            content.add_text(message["refusal"])
            content.stop_reason = pb.STOP_REASON_REFUSED
    choice = dig(body, "choices", 0)
    # Gemini adds a cause, as in "content_filter: SAFETY".
    if ending := str(dig(choice, "finish_reason") or "").partition(":")[0].lower():
        content.stop_reason = _STOP_REASONS.get(ending, content.stop_reason)
        content.complete = True
    if ending in _FAILURES:
        content.error = content.error or choice.get("error") or f"the reply ended with {ending}"
