"""The OpenAI Agents SDK."""

from __future__ import annotations

import importlib
from typing import Any

from ..values import AWAITS_APPROVAL, plain
from .whole import as_whole_reply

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
    return result, None if result.interruptions else (result.last_agent, result.to_input_list())


def as_reply(result: Any) -> dict[str, Any]:
    if result.interruptions:
        return {AWAITS_APPROVAL: True}
    outputs = {
        item["call_id"]: {
            **item,
            # The model is sent the text of a Python value, which is not JSON.
            "output": plain(getattr(each, "output", item["output"])),
            "is_error": str(item["output"]).startswith(_TOOL_ERROR),
        }
        for each, item in ((each, plain(each.raw_item)) for each in result.new_items)
        if str(item.get("type")).endswith("_output") and {"call_id", "output"} <= item.keys()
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
    total = result.context_wrapper.usage.output_tokens
    return as_whole_reply(result.final_output, messages, usages, total)


def _model_of(agent: Any) -> str:
    if agent.model is None:
        return str(importlib.import_module("agents.models").get_default_model())
    return str(getattr(agent.model, "model", agent.model))


def _counts(usage: Any) -> dict[str, Any]:
    keys = "input_tokens", "input_tokens_details", "output_tokens"
    return {key: plain(getattr(usage, key)) for key in keys}
