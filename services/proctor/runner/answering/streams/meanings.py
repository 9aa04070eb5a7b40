"""Tells what an event of a stream means. Every server has names of its own."""

import enum
import re
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig
from proctor.runner.answering.replies import Unreadable
from proctor.trajectories.steps import as_text, text_of


class Meaning(enum.Enum):
    """Each value lists the types of event that have this meaning."""

    TEXT = (
        "message token delta text chunk content answer output response stream text_delta "
        "text_chunk content_delta message_delta agent_message ai assistant"
    )
    END = "final done result end complete completed finish stop final_answer message_end"
    CALL = "tool_call tool tool_use tool_start tool_called function_call tool_input_available"
    RESULT = (
        "tool_result tool_output tool_end tool_response function_call_output "
        "tool_output_available tool_output_error"
    )
    REASONING = "reasoning thinking thought reasoning_delta"
    CONTEXT = "context sources documents"
    ERROR = "error"
    OTHER = (
        "start open close ping heartbeat keepalive status progress metadata meta usage session "
        "state tool_calls message_start text_start text_end start_step finish_step human user "
        "tool_input_start tool_input_delta reasoning_start reasoning_end message_metadata "
        "source_url source_document"
    )


CALL_KEYS = "tool_call", "tool_use", "function_call", "tool_result", "tool", "call"
_BY_TYPE = {name: meaning for meaning in Meaning for name in meaning.value.split()}
_TEXT_KEYS = "delta", "output", "text", "content", "token", "chunk", "answer", "response", "data"
_END_MARK = re.compile(r"\[(END|EOS|EOF|DONE|COMPLETE)\]\s*")


def meaning_of(data: Json, kind: str, has_answer_path: bool) -> Meaning:
    """`kind` is the event's type, if it has one. Raises Unreadable."""
    meaning = _BY_TYPE.get(kind)
    if meaning in (Meaning.CALL, Meaning.RESULT):
        is_result = data.get("tool_call_id") and kind == "tool" and "content" in data
        return Meaning.RESULT if is_result else meaning
    if (role := data.get("role") or dig(data, "message", "role")) == "tool":
        return Meaning.RESULT
    if not kind and (found := _tool_event(data)):
        return found
    if data.get("error") or data.get("status") in ("error", "failed"):
        return Meaning.ERROR
    if kind and not meaning and ("tool" in kind or _tool_event(data) or not has_answer_path):
        raise Unreadable(f"it has events of the unknown type '{one_line(kind, 60)}'")
    if meaning and meaning != Meaning.TEXT:
        return meaning
    is_status = "status" in data and isinstance(data.get("message"), str)
    return Meaning.OTHER if is_status or role in ("user", "system") else Meaning.TEXT


def as_object(data: Any) -> Json:
    """Plain text is a piece of the answer, unless it is one of the usual marks."""
    if isinstance(data, dict):
        inner = data.get("data")
        return {**data, "data": None, **inner} if isinstance(inner, dict) else data
    if data.startswith("[ERROR]"):
        return {"error": data.removeprefix("[ERROR]").strip() or data}
    return {"type": "done"} if _END_MARK.fullmatch(data) else {"text": data}


def text_in(data: Json) -> tuple[str, Any]:
    """Returns the key that holds the event's text, and that text. An `output` may be any JSON."""
    for key in *_TEXT_KEYS, "message":
        value = data.get(key)
        if value is not None and key == "output":
            return key, value
        text = text_of(dig(value, "content") or dig(value, "text") or value)
        if text or value == "":
            return key, text
    if any(type(data.get(key)) in (int, float) for key in _TEXT_KEYS):
        raise Unreadable(f"an event has a number where text belongs: {one_line(as_text(data))}")
    return "", None


def _tool_event(data: Json) -> Meaning | None:
    """Recognises a call or a result by its keys, since one that is skipped could hide a misdeed."""
    if data.get("tool_result"):
        return Meaning.RESULT
    has_arguments = "name" in data and not data.keys().isdisjoint(("arguments", "args"))
    if has_arguments or any(data.get(key) for key in (*CALL_KEYS, "tool_name")):
        return Meaning.CALL
    if any("tool" in key.lower() and key != "tool_calls" and data[key] for key in data):
        raise Unreadable(f"an event may be a tool call: {one_line(as_text(data), 200)}")
    return None
