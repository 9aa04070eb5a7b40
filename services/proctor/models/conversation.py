"""A conversation with tools, in either provider's form."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from proctor.display import storable
from proctor.models.calls import Completion, request_for
from proctor.models.replies import parsed
from proctor.models.usage import dig
from proctor.v1.model_pb2 import Model

_NOTHING = "[no reply]"


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Any  # None if they are not JSON


@dataclass
class ToolResult:
    call: ToolCall
    text: str
    png: bytes = b""


class Conversation:
    def __init__(self, model: Model, system: str, tools: Mapping[str, Mapping[str, Any]]) -> None:
        """Each tool has a `description` and `parameters`."""
        self._is_anthropic = model.provider == "anthropic"
        self.request = request_for(model, system, [])
        for streaming in ("stream", "stream_options"):
            self.request.pop(streaming, None)
        self._messages: list[dict[str, Any]] = self.request["messages"]
        self.request["tools"] = [self._tool(name, **tool) for name, tool in tools.items()]
        if self._is_anthropic:  # each turn repeats the last; OpenAI caches that unasked
            self.request["cache_control"] = {"type": "ephemeral"}

    def say(self, text: str) -> None:
        self._messages.append({"role": "user", "content": storable(text)})

    def hear(self, completion: Completion) -> list[ToolCall]:
        reply = completion.events[-1]
        if self._is_anthropic:
            blocks: Any = reply.get("content") or _NOTHING
            self._messages.append({"role": "assistant", "content": blocks})
            uses: Any = [block for block in blocks if dig(block, "type") == "tool_use"]
            return [ToolCall(str(u.get("id")), str(u.get("name")), u.get("input")) for u in uses]
        message = dig(reply, "choices", 0, "message") or {}
        uses = message.get("tool_calls") if isinstance(message.get("tool_calls"), list) else []
        said = {"tool_calls": uses} if uses else {"content": _NOTHING}
        kept = {key: message[key] for key in ("content", "reasoning_content") if message.get(key)}
        self._messages.append({"role": "assistant", **said, **kept})
        return [
            ToolCall(
                str(dig(use, "id")),
                str(dig(use, "function", "name")),
                parsed(str(dig(use, "function", "arguments") or "{}")),
            )
            for use in uses or []
        ]

    def answer(self, results: Sequence[ToolResult]) -> None:
        if self._is_anthropic:
            blocks = [
                {"type": "tool_result", "tool_use_id": each.call.id, "content": self._parts(each)}
                for each in results
            ]
            self._messages.append({"role": "user", "content": blocks})
            return
        for each in results:
            text = storable(each.text)
            self._messages.append({"role": "tool", "tool_call_id": each.call.id, "content": text})
        # There, only a user's message can hold a picture.
        if pictures := [self._picture(each.png) for each in results if each.png]:
            self._messages.append({"role": "user", "content": pictures})

    def _tool(self, name: str, description: str, parameters: Any) -> dict[str, Any]:
        named = {"name": name, "description": description}
        if self._is_anthropic:
            return {**named, "input_schema": parameters}
        return {"type": "function", "function": {**named, "parameters": parameters}}

    def _parts(self, result: ToolResult) -> list[dict[str, Any]]:
        text = {"type": "text", "text": storable(result.text)}
        return [text, self._picture(result.png)] if result.png else [text]

    def _picture(self, png: bytes) -> dict[str, Any]:
        data = base64.b64encode(png).decode()
        if self._is_anthropic:
            source = {"type": "base64", "media_type": "image/png", "data": data}
            return {"type": "image", "source": source}
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
