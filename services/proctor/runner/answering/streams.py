"""Reads the events of a streamed reply. None that may hold part of the answer is skipped."""

import json
import re
from collections.abc import Sequence
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig, keys_of
from proctor.runner.answering.frames import Event
from proctor.runner.answering.model_events import ModelEvents
from proctor.runner.answering.pieces import Piece, Pieces
from proctor.runner.answering.replies import Reply, Unreadable, read_calls
from proctor.trajectories.steps import StepReader, as_text, is_empty, text_of
from proctor.v1.trajectory_pb2 import ToolCall

_TEXT_KEYS = "delta", "output", "text", "content", "token", "chunk", "answer", "response", "data"
_FIELDS = "model", "state", "session_id", "service_tier", "speed"
_TOTALS = "usage", "cost_usd"
# What each name of an event means. Every server has names of its own.
_MEANINGS = {
    name: meaning
    for meaning, names in {
        "text": "message token delta text chunk content answer output response stream text_delta "
        "text_chunk content_delta message_delta agent_message aimessagechunk",
        "final": "final done result end complete completed finish stop final_answer message_end",
        "call": "tool_call tool tool_use tool_start tool_called function_call tool_input_available",
        "result": "tool_result tool_output tool_end tool_response function_call_output "
        "tool_output_available tool_output_error",
        "reasoning": "reasoning thinking thought reasoning_delta",
        "context": "context sources documents",
        "error": "error",
        "other": "start open close ping heartbeat keepalive status progress metadata meta usage "
        "session state tool_calls message_start text_start text_end start_step finish_step "
        "tool_input_start tool_input_delta reasoning_start reasoning_end message_metadata "
        "source_url source_document",
    }.items()
    for name in names.split()
}


def read_stream(events: Sequence[Event], answer_path: str = "") -> Reply:
    """Raises Unreadable."""
    stream = _Stream(keys_of(answer_path))
    for event in events:
        stream.read(event)
    return stream.finish()


class _Stream:
    def __init__(self, answer_keys: list[str | int]) -> None:
        self._answer_keys = answer_keys
        self._reply, self._reader, self._pieces = Reply(), StepReader(), Pieces()
        self._model = ModelEvents(self._reader, self._pieces, self._reply)
        self._totals: dict[str, list[Any]] = {key: [] for key in _TOTALS}
        self._started: list[tuple[ToolCall, float]] = []
        self._unknown = ""  # an event in which nothing was recognised

    def read(self, event: Event) -> None:
        data = event.data if isinstance(event.data, dict) else {"text": event.data}
        if self._model.takes(data, event.seconds):
            self._read_fields({k: v for k, v in data.items() if k != "usage"}, is_final=False)
            return
        name = str(data.get("type") or data.get("event") or event.name)
        name = re.sub(r"\W", "_", name).lower()
        if isinstance(inner := data.get("data"), dict):
            data = {**data, "data": None, **inner}
        meaning = "error" if data.get("error") and "tool" not in name else _MEANINGS.get(name)
        if name and not meaning and ("tool" in name or not self._answer_keys):
            raise Unreadable(f"it has events of the unknown type '{one_line(name, 60)}'")
        match meaning:
            case "error":
                error = data.get("error") or data.get("message") or _text_in(data)[1] or data
                self._reply.error = as_text(dig(error, "message") or error)
            case "call" | "result":
                self._model.flush()
                self._read_tool(data, meaning, event.seconds)
            case "reasoning":
                self._reader.current_step().reasoning += text_of(_text_in(data)[1])
            case "context":
                self._read_fields({"context": data.get(name) or data.get("data")}, is_final=False)
            case "other":
                self._read_fields({name: data.get("data") or data} | data, is_final=False)
            case _:
                self._read_text(data, name, meaning == "final", event)

    def finish(self) -> Reply:
        self._model.flush()
        reply = self._reply
        if not (self._pieces or reply.error) and self._unknown:
            raise Unreadable(f"no text was found in events such as {one_line(self._unknown, 200)}")
        reply.output, reply.first_token_seconds = self._pieces.finish()
        reply.steps = [step for step in self._reader.steps if not is_empty(step)]
        reply.shows_tool_calls |= any(step.tool_calls for step in reply.steps)
        for key, values in self._totals.items():
            # Several figures could be running totals, or those of separate calls.
            if len(values) == 1:
                reply.fields[key] = values[0]
        return reply

    def _read_text(self, data: Json, name: str, is_final: bool, event: Event) -> None:
        key, value = _text_in(data)
        if self._answer_keys and isinstance(event.data, dict):
            key, value = "output", dig(event.data, *self._answer_keys)
        # A closing remark, such as `event: done` with `data: ok`, is no part of the answer.
        is_marker = is_final and (key == "message" or not isinstance(event.data, dict))
        is_last = is_final or bool(data.keys() & set(_TOTALS))
        has_fields = self._read_fields(data, is_last or key == "output")
        if value is None and not (has_fields or is_final):
            self._unknown = self._unknown or json.dumps(event.data, ensure_ascii=False)
        elif value not in (None, "") and not (is_marker and self._pieces):
            self._model.flush()
            source = f"{name if name != 'message' else ''}.{key}"
            step = self._reader.current_step()
            self._pieces.add(Piece(value, event.seconds, step, source))

    def _read_tool(self, data: Json, meaning: str, seconds: float) -> None:
        given = {key: value for key, value in data.items() if key != "type"}
        for key in "tool_call", "tool", "call":
            if isinstance(given.get(key), dict):
                given |= given.pop(key)
        if meaning == "call":
            if not (call := self._reader.add_call(given)).name:
                raise Unreadable(f"a tool call has no name: {one_line(as_text(data), 200)}")
            self._started.append((call, seconds))
            if call.HasField("result"):
                self._reader.end_step()
        elif done := self._reader.add_result(given):
            for call, started in self._started[-100:]:
                if call is done:
                    call.duration_seconds = seconds - started
        else:
            raise Unreadable(f"a tool's result has no call: {one_line(as_text(data), 200)}")

    def _read_fields(self, data: Json, is_final: bool) -> bool:
        """Returns whether the event has any."""
        fields = self._reply.fields
        fields |= {key: data[key] for key in _FIELDS if data.get(key) is not None}
        for key, values in self._totals.items():
            if data.get(key) is not None:
                values[:] = [data[key]] if is_final else [*values, data[key]]
        if context := data.get("context"):
            added = context if isinstance(context, list) else [context]
            fields["context"] = [*fields.get("context", []), *added]
        if (calls := read_calls(data.get("tool_calls"))) is not None:
            self._add_calls(calls, is_final)
        return not data.keys().isdisjoint((*_FIELDS, *_TOTALS, "context", "tool_calls"))

    def _add_calls(self, calls: list[ToolCall], is_final: bool) -> None:
        self._model.flush()
        self._reply.shows_tool_calls = True
        known = [call for step in self._reader.steps for call in step.tool_calls]
        # The last event may list again the calls that had events of their own.
        if is_final and [c.name for c in known] == [c.name for c in calls[: len(known)]]:
            for call, again in zip(known, calls, strict=False):
                call.MergeFrom(again)
            calls = calls[len(known) :]
        for call in calls:
            self._reader.current_step().tool_calls.append(call)
            self._reader.end_step()


def _text_in(data: Json) -> tuple[str, Any]:
    """Returns the key that holds the event's text, and that text. An `output` may be any JSON."""
    for key in *_TEXT_KEYS, "message":
        value = data.get(key)
        if value is not None and key == "output":
            return key, value
        text = text_of(dig(value, "content") or dig(value, "text") or value)
        if text or value == "":
            return key, text
    return "", None
