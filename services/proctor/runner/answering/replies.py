"""Reads what a web or Python agent replies: its answer, and what it reports of its work."""

import math
from dataclasses import dataclass, field
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig, objects
from proctor.models.prices import Prices, Seller, priced, tier_of
from proctor.models.providers import endpoints
from proctor.models.spend import total
from proctor.models.usage import read_usage
from proctor.runner.answering.base import answered, failed
from proctor.settings import MAX_STATE_BYTES
from proctor.trajectories.steps import StepReader, as_text, is_empty, read_call, role_of
from proctor.v1.model_pb2 import STOP_REASON_UNSPECIFIED, Spend, StopReason
from proctor.v1.trajectory_pb2 import ToolCall, TrajectoryStep
from proctor.v1.trial_pb2 import Answer

_MAX_COST_USD = 1e6


class Unreadable(Exception):
    """The reply has a form that Proctor does not know, so any reading of it could be wrong."""


@dataclass
class Reply:
    output: Any = None  # text, or any JSON
    error: str = ""  # the agent says that it failed
    steps: list[TrajectoryStep] = field(default_factory=list)
    shows_tool_calls: bool = False
    fields: Json = field(default_factory=dict)  # such as `usage`, `context` and `state`
    first_token_seconds: float | None = None
    stop_reason: StopReason.ValueType = STOP_REASON_UNSPECIFIED

    def as_answer(self, seconds: float, prices: Prices) -> Answer:
        spend = reported_spend(self.fields, prices)
        if self.error:
            answer = failed(f"reported an error: {one_line(self.error)}", seconds, spend)
        else:
            answer = answered(as_text(self.output), seconds, spend, self.stop_reason)
        answer.shows_tool_calls = self.shows_tool_calls
        if context := _context(self.fields.get("context")):
            answer.trajectory.steps.add(role="assistant", context=context)
        for step in self.steps:
            answer.trajectory.steps.append(step)
        state = self.fields.get("state")
        state_json = as_text(state) if isinstance(state, dict | list) else ""
        if self.first_token_seconds is not None or state_json:
            turn = answer.trajectory.turns.add(first_token_seconds=self.first_token_seconds)
            turn.state_json = state_json if len(state_json) <= MAX_STATE_BYTES else ""
        return answer


def read_reply(fields: Json, output: Any, prices: Prices) -> Reply:
    """Reads a reply's `messages` and `tool_calls`. Without an `output`, its last message is one."""
    reply = Reply(output, fields=fields)
    if messages := objects(fields.get("messages")):
        _read_messages(reply, messages, prices)
    if (calls := read_calls(fields.get("tool_calls"))) is not None:
        reply.shows_tool_calls = True
        if calls:
            # A list does not say which calls were made together, so each is a step.
            reply.steps = [TrajectoryStep(role="assistant", tool_calls=[call]) for call in calls]
    return reply


def read_calls(listed: Any) -> list[ToolCall] | None:
    """Returns None unless this is a list of calls, each with a name."""
    if not isinstance(listed, list):
        return None
    calls = [read_call(each if isinstance(each, dict) else {"name": each}) for each in listed]
    return calls if all(call.name for call in calls) else None


def reported_spend(reply: Any, prices: Prices) -> Spend:
    """Prices the usage that an agent reports, unless it reports its cost too."""
    usage = dig(reply, "usage")
    if isinstance(usage, list):
        parts = [_priced(each, dig(each, "model"), reply, prices) for each in usage]
        spend = total(parts or [Spend()])
    else:
        spend = _priced(usage, dig(reply, "model") or dig(usage, "model"), reply, prices)
    cost = dig(reply, "cost_usd")
    if type(cost) in (int, float) and 0 <= cost <= _MAX_COST_USD and math.isfinite(cost):
        spend.cost_usd = spend.known_cost_usd = cost
    return spend


def _priced(usage: Any, model: Any, reply: Any, prices: Prices) -> Spend:
    usage, model = dig(usage, "usage") or usage, str(model or "")
    provider, _, name = model.partition(":")
    if not (counts := read_usage(usage)):
        return Spend(models=[one_line(model)] if usage and model else [])
    seller = Seller()
    if name and (endpoint := endpoints.named().get(provider)):
        # The agent may call a different host from the one configured here, so ignore our URL.
        seller, model = endpoint.seller._replace(url=""), name
    return priced(counts, seller, [model], prices, tier_of(reply, usage))


def _read_messages(reply: Reply, messages: list[Json], prices: Prices) -> None:
    asked = [n for n, message in enumerate(messages) if _is_question(message)]
    own = messages[asked[-1] + 1 :] if asked else messages
    reader, usages = StepReader(), []
    for message in own:
        reader.read(message)
        if role_of(message) == "assistant":
            usages.append(usage := _usage_of(message))
            if usage:
                reader.steps[-1].spend.CopyFrom(reported_spend({"usage": usage}, prices))
    reply.steps = [s for s in reader.steps if s.role == "assistant" and not is_empty(s)]
    # LangChain lists the calls of every message, so its record of a whole turn lacks none.
    is_whole = bool(asked and own) and isinstance(own[-1].get("tool_calls"), list)
    reply.shows_tool_calls = is_whole or any(step.tool_calls for step in reply.steps)
    if "usage" not in reply.fields and any(usages):
        reply.fields = reply.fields | {"usage": usages}
    if reply.output is None:
        reply.output = reply.fields.get("structured_response")
    if reply.output is None and usages:
        reply.output = next((step.text for step in reversed(reply.steps) if step.text), "")


def _is_question(message: Json) -> bool:
    """In Anthropic's format, the user's messages also carry the tools' results."""
    has_result = dig(message, "content", 0, "type") == "tool_result"
    return role_of(message) == "user" and not has_result


def _usage_of(message: Json) -> Json:
    usage = message.get("usage") or message.get("usage_metadata")
    model = message.get("model") or dig(message, "response_metadata", "model_name")
    return {"model": model, **usage} if isinstance(usage, dict) else {}


def _context(given: Any) -> list[str]:
    """A document may be a text, or an object such as LangChain's `Document`."""
    return [
        as_text(dig(each, "page_content") or each)
        for each in (given if isinstance(given, list) else [given])
        if each
    ]
