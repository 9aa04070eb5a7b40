"""OpenAI's Responses API, which its newer models need for tools."""

from collections.abc import Sequence
from typing import Any

from proctor.models.documents import Json, dig, objects, parsed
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

NAME, SDK, PATH, TURNS = "responses", "openai", "/responses", "input"
LIMITS: tuple[str, ...] = ("max_output_tokens",)
_INCOMPLETE = {
    "max_output_tokens": pb.STOP_REASON_CUT_OFF,
    "content_filter": pb.STOP_REASON_FILTERED,
}
_TOOLS_WITH_A_FEE = "file_search_call", "code_interpreter_call", "image_generation_call"
_ENDINGS = "response.completed", "response.incomplete", "response.failed"


def request(model: str, system: str, turns: Sequence[Turn]) -> Json:
    items = [_model_turn(t["content"]) if t["role"] == "assistant" else t for t in turns]
    # Unlike the other formats, Responses stores conversations at the provider by default.
    body = {"model": model, "input": items, "store": False}
    return body | {"instructions": system} if system else body


def stream_options(request: Json) -> Json:
    return {}


def json_options(name: str, schema: Json) -> list[Json]:
    strict = {"type": "json_schema", "name": name, "strict": True, "schema": schema}
    return [{"text": {"format": strict}}]


def tool_options(tools: Tools) -> Json:
    # A strict tool, which is the default here, can have no optional argument.
    functions = [{"name": name, "strict": False, **tool} for name, tool in tools.items()]
    return {"tools": [{"type": "function", **each} for each in functions]}


def for_sending(turns: list[Json]) -> list[Json]:
    return turns


def user_turn(text: str, pictures: Sequence[bytes] = ()) -> Json:
    images = [{"type": "input_image", "image_url": data_url(p), "detail": "auto"} for p in pictures]
    parts = [{"type": "input_text", "text": text}, *images]
    return {"role": "user", "content": parts if images else text}


def model_turns(reply: Json) -> tuple[list[Json], list[ToolCall]]:
    items = objects(reply.get("output"))
    # The provider refuses a reasoning item that no output follows, as in a cut-off reply.
    while items and items[-1].get("type") == "reasoning":
        items.pop()
    calls = [
        ToolCall(
            str(item.get("call_id")),
            str(item.get("name")),
            parsed(str(item.get("arguments") or "{}")),
        )
        for item in items
        if item.get("type") == "function_call"
    ]
    return [with_readable_arguments(item) for item in items] or [_model_turn(NO_REPLY)], calls


def result_turns(results: Sequence[ToolResult]) -> list[Json]:
    turns = [
        {"type": "function_call_output", "call_id": each.call.id, "output": each.text}
        for each in results
    ]
    # Compatible servers take only text as a tool's output.
    pictures = [each.png for each in results if each.png]
    return [*turns, user_turn("The tools' pictures:", pictures)] if pictures else turns


def read_whole(reply: Json, content: Content) -> None:
    content.take_envelope(reply)
    items = objects(reply.get("output"))
    messages = [item for item in items if item.get("type") == "message"]
    # Commentary describes work in progress, and is not the answer.
    messages = [item for item in messages if item.get("phase") != "commentary"] or messages
    parts = [part for item in messages for part in objects(item.get("content"))]
    if items:  # the final items replace the deltas collected from a stream
        content.answer, content.generated, content.has_output = [], [items], True
        content.add_text(*(part.get("text") or part.get("refusal") for part in parts))
    # The usage leaves out the provider's own tools. Of web actions, only a search has a fee.
    actions = [
        dig(item, "action", "type") for item in items if item.get("type") == "web_search_call"
    ]
    content.web_searches = sum(action in ("search", None) for action in actions)
    content.has_uncounted_work = any(item.get("type") in _TOOLS_WITH_A_FEE for item in items)
    content.stop_reason = _stop_reason(reply, items, parts, content.token_limit)
    status = reply.get("status")
    content.complete = isinstance(reply.get("output"), list) or status == "completed"
    if status in ("failed", "cancelled", "queued", "in_progress"):
        content.error = content.error or f"the response is {status}"


def read_event(event: Json, content: Content) -> None:
    kind, response = str(event.get("type")), event.get("response")
    if kind in _ENDINGS and isinstance(response, dict):
        read_whole({"status": kind.removeprefix("response."), **response}, content)
        content.complete = True
    elif kind == "error" or event.get("error"):
        content.error = event.get("error") or event
    elif response:
        content.take_envelope(response)
    else:
        content.has_output |= kind.startswith("response.")
        content.generated.append({"delta": event.get("delta")})
        if kind in ("response.output_text.delta", "response.refusal.delta"):
            content.add_text(event.get("delta"))


def _model_turn(text: str) -> Json:
    # OpenAI can do without the type, but llama.cpp cannot.
    return {"type": "message", "role": "assistant", "content": text}


def _stop_reason(
    reply: Json, items: list[Json], parts: list[Any], token_limit: Any
) -> pb.StopReason.ValueType:
    cause = dig(reply, "incomplete_details", "reason")
    if cause or reply.get("status") == "incomplete":
        return _INCOMPLETE.get(str(cause), pb.STOP_REASON_UNFINISHED)
    # llama.cpp reports a reply as completed even if the token limit cut it off.
    if token_limit and dig(reply, "usage", "output_tokens") == token_limit:
        return pb.STOP_REASON_CUT_OFF
    if any(part.get("type") == "refusal" for part in parts):
        return pb.STOP_REASON_REFUSED
    if any(item.get("type") in ("function_call", "custom_tool_call") for item in items):
        return pb.STOP_REASON_TOOL_CALL
    return pb.STOP_REASON_UNSPECIFIED
