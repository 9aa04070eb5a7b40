"""Makes a reply of a framework's record of a turn, unless the record is not whole."""

from __future__ import annotations

from typing import Any

_UNSEEN = {"type": "function_call", "arguments": "the calls of an agent inside a tool"}


def as_whole_reply(
    output: Any, messages: list[Any], usages: list[dict[str, Any]], output_tokens: int
) -> dict[str, Any]:
    """If the total has tokens that no message has, another agent has worked inside a tool.

    A call with no name and a usage with no figures then mark the calls and the cost as unknown.
    """
    if output_tokens > sum(each["output_tokens"] for each in usages):
        messages, usages = [*messages, _UNSEEN], [*usages, {}]
    output = str(output) if isinstance(output, (int, float)) else output
    return {"output": output, "messages": messages, "tool_calls": [], "usage": usages}
