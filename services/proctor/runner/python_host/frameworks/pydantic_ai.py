"""Pydantic AI."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

from ..values import AWAITS_APPROVAL, plain
from .whole import as_whole_reply

_OUTPUT_TOOL = "final_result"  # it carries a structured answer, and is not one of the agent's tools


async def take_turn(
    agent: Any, question: str, history: list[Any], system: str, session_id: str, memory: Any
) -> tuple[Any, Any]:
    kinds = importlib.import_module("pydantic_ai.messages")
    earlier = memory or [
        kinds.ModelRequest(parts=[kinds.UserPromptPart(turn["content"])])
        if turn["role"] == "user"
        else kinds.ModelResponse(parts=[kinds.TextPart(turn["content"])])
        for turn in history
    ]
    if earlier and not memory:  # the agent adds its system prompt only to an empty history
        earlier.insert(0, kinds.ModelRequest(parts=await agent.system_prompt_parts()))
    result = await agent.run(
        question, message_history=earlier, instructions=system or None, conversation_id=session_id
    )
    return result, result.all_messages()


def as_reply(result: Any) -> dict[str, Any]:
    if type(result.output).__name__ == "DeferredToolRequests":
        return {AWAITS_APPROVAL: True}
    messages = [each for message in result.new_messages() for each in _as_chat(message)]
    usages = [message["usage"] for message in messages if "usage" in message]
    total = result.usage() if callable(result.usage) else result.usage
    return as_whole_reply(result.output, messages, usages, total.output_tokens)


def _as_chat(message: Any) -> Iterator[dict[str, Any]]:
    parts = [p for p in message.parts if not str(_tool_of(p)).startswith(_OUTPUT_TOOL)]
    if message.kind == "response":
        yield {
            "role": "assistant",
            "content": "".join(part.content for part in parts if part.part_kind == "text"),
            "reasoning": "".join(part.content for part in parts if part.part_kind == "thinking"),
            "tool_calls": [
                {"id": part.tool_call_id, "name": part.tool_name, "arguments": part.args or {}}
                for part in parts
                if part.part_kind.endswith("tool-call")
            ],
            "usage": {**plain(message.usage), "model": message.model_name},
        }
    for part in parts:
        if _tool_of(part) and not part.part_kind.endswith("tool-call"):
            outcome = getattr(part, "outcome", "success")
            yield {
                "role": "tool",
                "tool_call_id": part.tool_call_id,
                "content": part.content,
                "is_error": part.part_kind == "retry-prompt" or outcome != "success",
            }


def _tool_of(part: Any) -> Any:
    return getattr(part, "tool_name", None)
