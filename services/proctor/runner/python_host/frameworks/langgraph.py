"""LangGraph, and the agents of LangChain, which are graphs too."""

from __future__ import annotations

import importlib
from typing import Any

from ..values import AWAITS_APPROVAL, plain


async def take_turn(
    agent: Any, question: str, history: list[Any], system: str, session_id: str, memory: Any
) -> tuple[Any, Any]:
    opening = [{"role": "system", "content": system}] if system else []
    earlier = memory or [*opening, *history]
    if memory and agent.checkpointer:  # it remembers the thread itself
        earlier = []
    handler = importlib.import_module("langchain_core.callbacks").BaseCallbackHandler
    record = type("Record", (_Record, handler), {})()
    state = await agent.ainvoke(
        {"messages": [*earlier, {"role": "user", "content": question}]},
        {"configurable": {"thread_id": session_id}, "callbacks": [record]},
    )
    if state.get("__interrupt__"):
        return {AWAITS_APPROVAL: True}, memory
    last = state["messages"][-1]
    output = state.get("structured_response") or ("" if last.type == "human" else str(last.text))
    messages = record.finish(state["messages"], "structured_response" in state)
    return {"output": output, "messages": messages, "tool_calls": []}, state["messages"]


class _Record:
    """Records every call as it is made, since a graph's state need not keep them all."""

    run_inline = True

    def __init__(self) -> None:
        self._messages: list[dict[str, Any]] = []
        self._call_ids: dict[Any, str] = {}  # by the id of the tool's run

    def on_llm_end(self, response: Any, **_: Any) -> None:
        reply = response.generations[0][0]
        message = getattr(reply, "message", None)
        self._messages.append(plain(message) if message else {"type": "ai", "content": reply.text})

    def on_tool_start(self, serialized: Any, input_str: str, *, run_id: Any, **more: Any) -> None:
        self._call_ids[run_id] = more.get("tool_call_id") or str(run_id)
        if not any(call["id"] == self._call_ids[run_id] for call in self._calls()):
            # A node has called the tool itself, with no model.
            arguments = plain(more.get("inputs")) or input_str
            call = {"id": self._call_ids[run_id], "name": serialized["name"], "args": arguments}
            self._messages.append({"type": "function_call", **call})

    def on_tool_end(self, output: Any, *, run_id: Any, **_: Any) -> None:
        is_message = getattr(output, "type", "") == "tool"
        result = plain(output) if is_message else {"type": "tool", "content": plain(output)}
        self._messages.append({**result, "tool_call_id": self._call_ids[run_id]})

    def on_tool_error(self, error: BaseException, *, run_id: Any, **_: Any) -> None:
        failure = {"type": "tool", "content": str(error), "status": "error"}
        self._messages.append({**failure, "tool_call_id": self._call_ids[run_id]})

    def finish(self, kept: list[Any], is_structured: bool) -> list[dict[str, Any]]:
        """A call that reached no tool was refused, or only carried a structured answer."""
        results = {each.tool_call_id: plain(each) for each in kept if each.type == "tool"}
        made, messages = set(self._call_ids.values()), []
        for message in self._messages:
            unmade = [call for call in message.get("tool_calls", []) if call["id"] not in made]
            refusals = [results[call["id"]] for call in unmade if call["id"] in results]
            if is_structured and not any(each["status"] == "error" for each in refusals):
                calls = [call for call in message.get("tool_calls", []) if call not in unmade]
                message, refusals = {**message, "tool_calls": calls}, []
            messages += [message, *refusals]
        return messages

    def _calls(self) -> list[dict[str, Any]]:
        return [call for message in self._messages for call in message.get("tool_calls", [])]
