"""The OpenAI Agents SDK."""

from __future__ import annotations

import importlib
from typing import Any

from ..values import plain

_TOOL_ERROR = "An error occurred while running the tool"


async def take_turn(
    agent: Any, question: str, history: list[Any], system: str, session_id: str, memory: Any
) -> tuple[Any, Any]:
    opening = [{"role": "system", "content": system}] if system else []
    # After a handoff, the conversation stays with the agent that took it over.
    agent, earlier = memory or (agent, [*opening, *history])
    sdk, given = (
        importlib.import_module("agents"),
        [*earlier, {"role": "user", "content": question}],
    )
    result = await sdk.Runner.run(agent, given, run_config=sdk.RunConfig(group_id=session_id))
    return result, (result.last_agent, result.to_input_list())


def as_reply(result: Any) -> dict[str, Any]:
    outputs = {
        item["call_id"]: {**item, "is_error": str(item.get("output")).startswith(_TOOL_ERROR)}
        for item in (plain(each.to_input_item()) for each in result.new_items)
        if str(item.get("type")).endswith("_output") and "call_id" in item
    }
    agents = {id(item.raw_item): item.agent for item in result.new_items}
    messages, usages = [], []
    for response in result.raw_responses:
        authors = [agents[id(item)] for item in response.output if id(item) in agents]
        model = _model_of(authors[0] if authors else result.last_agent)
        usages.append({**_counts(response.usage), "model": model})
        items = plain(response.output)
        for item in items[:1]:
            item["usage"] = usages[-1]
        messages += items + [outputs[i["call_id"]] for i in items if i.get("call_id") in outputs]
    # An agent that is used as a tool adds to the total, and does not say which model it called.
    total = result.context_wrapper.usage
    keys = "input_tokens", "output_tokens"
    rest = {key: getattr(total, key) - sum(each[key] for each in usages) for key in keys}
    usages += [rest] if any(rest.values()) else []
    return {"output": result.final_output, "messages": messages, "tool_calls": [], "usage": usages}


def _model_of(agent: Any) -> str:
    if agent.model is None:
        return str(importlib.import_module("agents.models").get_default_model())
    return str(getattr(agent.model, "model", agent.model))


def _counts(usage: Any) -> dict[str, Any]:
    keys = "input_tokens", "input_tokens_details", "output_tokens"
    return {key: plain(getattr(usage, key)) for key in keys}
