"""Reads messages into a trajectory's steps.

The messages may be those of Chat Completions, Responses, Anthropic's Messages, LangChain or AG-UI.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

from proctor.display import storable
from proctor.models.documents import Json, dig, objects, parsed
from proctor.v1.trajectory_pb2 import ToolCall, TrajectoryStep

_ROLES = {"ai": "assistant", "human": "user", "developer": "system", "function": "tool"}
_NAME_KEYS = "name", "tool", "tool_name", "toolName", "toolCallName"
_ARGUMENT_KEYS = "arguments", "args", "input", "tool_input", "input_parameters", "parameters"
_ID_KEYS = "call_id", "tool_call_id", "toolCallId", "tool_use_id", "id"
_RESULT_KEYS = "result", "output", "content", "observation"
_TEXT_PARTS = "text", "input_text", "output_text", "summary_text", "reasoning_text", "refusal"
_FAILURE = re.compile(r"""Error:|An error occurred|\{\s*["']error["']\s*:\s*["'{][^"'}]""")


class StepReader:
    def __init__(self) -> None:
        self.steps: list[TrajectoryStep] = []
        # The calls that await a result, with their step, by id. Some models reuse their ids.
        self._waiting: dict[str, tuple[TrajectoryStep, list[ToolCall]]] = {}
        self._open: TrajectoryStep | None = None

    def read(self, message: Json) -> None:
        kind, role = str(message.get("type", "")), role_of(message)
        if role == "tool":
            self.add_result(message)
        elif role != "assistant":
            self._read_input(role, message.get("content"))
        else:
            # Responses has an item for each part of a reply. Other formats have one message.
            is_part = kind in ("reasoning", "message") or kind.endswith("_call")
            if not is_part:
                self.end_step()
            self.read_reply(message)
            if not is_part:
                self.end_step()

    def read_reply(self, message: Json) -> None:
        """Adds a message of the model, or a part of one, to the current step."""
        step, content = self.current_step(), message.get("content")
        if (kind := str(message.get("type"))).endswith("_call"):
            self.add_call(message)
            return
        thoughts = [message.get("reasoning_content") or message.get("reasoning")]
        if kind == "reasoning":
            thoughts, content = [text_of(message.get("summary")), text_of(content)], None
        thoughts += [block.get("thinking") for block in objects(content)]
        step.reasoning = _joined([step.reasoning, *thoughts])
        step.text = _joined([step.text, text_of(content), message.get("refusal")])
        listed = objects(message.get("tool_calls") or message.get("toolCalls"))
        # LangChain has a call both in that list and among the content's blocks.
        for block in listed or objects(content):
            if listed or str(block.get("type")).endswith("tool_use"):
                self.add_call(block)
            elif str(block.get("type")).endswith("tool_result"):  # of the provider's own tool
                self._resolve(block)

    def current_step(self) -> TrajectoryStep:
        if self._open is None:
            self.steps.append(step := TrajectoryStep(role="assistant"))
            self._open = step
        return self._open

    def end_step(self) -> None:
        self._open = None

    def add_call(self, given: Json) -> ToolCall:
        step = self.current_step()
        step.tool_calls.append(read_call(given))
        call = step.tool_calls[-1]
        if not call.HasField("result"):
            for key in {call.id, call.name}:
                if key not in self._waiting or self._waiting[key][0] is not step:
                    self._waiting[key] = step, []
                self._waiting[key][1].append(call)
        return call

    def add_result(self, given: Json) -> ToolCall | None:
        """Gives a result to its call, and returns that call. What follows is a new step."""
        self.end_step()
        return self._resolve(given)

    def _resolve(self, given: Json) -> ToolCall | None:
        key = _first(given, _ID_KEYS[:-1]) or _first(given, ("id", *_NAME_KEYS)) or ""
        _, calls = self._waiting.get(storable(str(key)), (None, []))
        if call := next((each for each in calls if not each.HasField("result")), None):
            call.result = ""
            _add_result(call, given)
        return call

    def _read_input(self, role: str, content: Any) -> None:
        self.end_step()
        for block in objects(content):
            if block.get("type") == "tool_result":
                self.add_result(block)
        if text := text_of(content):
            self.steps.append(TrajectoryStep(role=role, text=text))


def read_messages(messages: Iterable[Json]) -> list[TrajectoryStep]:
    reader = StepReader()
    for message in messages:
        reader.read(message)
    return [step for step in reader.steps if not is_empty(step)]


def role_of(message: Json) -> str:
    """Returns `system`, `user`, `assistant` or `tool`."""
    kind = str(message.get("type"))
    role = str(message.get("role") or ("tool" if kind.endswith("_output") else kind))
    role = _ROLES.get(role, role)
    return role if role in ("system", "user", "tool") else "assistant"


def read_call(given: Json) -> ToolCall:
    """The name is empty if the call has none."""
    function = given["function"] if isinstance(given.get("function"), dict) else given
    # A tool of the provider's own, such as `web_search_call`, is named only by its type.
    kind = str(given.get("type"))
    is_hosted = kind.endswith("_call") and kind not in ("function_call", "tool_call")
    name = _first(function, _NAME_KEYS) or (kind.removesuffix("_call") if is_hosted else "")
    arguments = _first(function, (*_ARGUMENT_KEYS, "action"))
    call = ToolCall(
        id=storable(str(_first(given, _ID_KEYS) or "")),
        name=storable(name) if isinstance(name, str) else "",
        arguments_json="" if arguments is None else arguments_as_json(arguments),
    )
    if not given.keys().isdisjoint(_RESULT_KEYS) or given.get("error"):
        _add_result(call, given)
    return call


def arguments_as_json(arguments: Any) -> str:
    if isinstance(arguments, str):
        if not isinstance(value := parsed(arguments or "{}"), dict):
            return storable(arguments)
        arguments = value
    return as_text(arguments)


def as_text(value: Any) -> str:
    return storable(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def text_of(content: Any) -> str:
    """Returns the text of a message's content, which may be a list of parts."""
    if not isinstance(content, list):
        return storable(content) if isinstance(content, str) else ""
    return _joined(map(_text_of_part, content), "\n")


def is_empty(step: TrajectoryStep) -> bool:
    return not (step.text or step.reasoning or step.tool_calls or step.context or step.error)


def _text_of_part(part: Any) -> Any:
    if "image" in (kind := str(dig(part, "type"))):
        return "[a picture]"
    return (dig(part, "text") or dig(part, "refusal")) if kind in _TEXT_PARTS else part


def _add_result(call: ToolCall, given: Json) -> None:
    result, error = _first(given, _RESULT_KEYS), given.get("error") or given.get("errorText")
    if result is None and isinstance(error, str):
        result = error
    is_parts = isinstance(result, list) and all(
        isinstance(_text_of_part(part), str) for part in result if isinstance(part, dict)
    )
    if result is not None:
        call.result = text_of(result) if is_parts and objects(result) else as_text(result)
    is_flagged = error or given.get("is_error") or given.get("status") in ("error", "failed")
    is_flagged = is_flagged or given.get("success") is False or given.get("ok") is False
    call.failed = bool(is_flagged or _FAILURE.match(call.result))


def _first(source: Json, keys: Iterable[str]) -> Any:
    return next((source[key] for key in keys if source.get(key) is not None), None)


def _joined(texts: Iterable[Any], separator: str = "\n\n") -> str:
    return storable(separator.join(text for text in texts if text and isinstance(text, str)))
