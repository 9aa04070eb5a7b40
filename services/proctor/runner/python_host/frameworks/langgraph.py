"""LangGraph, and the agents of LangChain, which are graphs too."""

from __future__ import annotations

from typing import Any


async def take_turn(
    agent: Any, question: str, history: list[Any], system: str, session_id: str, memory: Any
) -> tuple[Any, Any]:
    opening = [{"role": "system", "content": system}] if system else []
    earlier = memory or [*opening, *history]
    if memory and agent.checkpointer:  # it remembers the thread itself
        earlier = []
    state = await agent.ainvoke(
        {"messages": [*earlier, {"role": "user", "content": question}]},
        {"configurable": {"thread_id": session_id}},
    )
    return state, state.get("messages")
