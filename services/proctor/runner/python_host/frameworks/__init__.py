"""Runs the agents of well-known frameworks, and reads their results.

A framework is imported only once one of its objects has been met, in the user's own environment.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import langgraph, openai_agents, pydantic_ai

_MAX_SESSIONS = 10_000  # as many as may run at once


def as_function(target: Any) -> Callable[..., Any] | None:
    """If this is a framework's agent, returns a function that asks it one turn."""
    if _is_a(target, "agents", "Agent"):
        take_turn = openai_agents.take_turn
    elif _is_a(target, "pydantic_ai", "AbstractAgent"):
        take_turn = pydantic_ai.take_turn
    elif _is_a(target, "langgraph", "Pregel"):
        take_turn = langgraph.take_turn
    else:
        return None
    memories: dict[str, Any] = {}  # by session, the earlier turns in the framework's own form

    async def ask(question: str, history: list[Any], system: str, session_id: str) -> Any:
        memory = memories.pop(session_id, None)
        result, memories[session_id] = await take_turn(
            target, question, history, system, session_id, memory
        )
        if len(memories) > _MAX_SESSIONS:
            del memories[next(iter(memories))]
        return result

    return ask


async def run_to_end(value: Any) -> None:
    """A streamed run is complete only once its events have been read."""
    if _is_a(value, "agents", "RunResultStreaming"):
        async for _ in value.stream_events():
            pass


def as_reply(value: Any) -> dict[str, Any] | None:
    """If this is the result of a framework's run, returns it as an agent's reply."""
    if _is_a(value, "agents", "RunResultBase"):
        return openai_agents.as_reply(value)
    if _is_a(value, "pydantic_ai", "AgentRunResult"):
        return pydantic_ai.as_reply(value)
    if _is_a(value, "langchain_core", "AIMessage"):
        return {"messages": [value]}
    return None


def _is_a(value: Any, package: str, name: str) -> bool:
    return any(
        (kind.__module__.partition(".")[0], kind.__name__) == (package, name)
        for kind in type(value).__mro__
    )
