"""Reads what a web or Python agent replies: its answer, and what it reports of its work."""

from dataclasses import dataclass, field
from typing import Any

from proctor.display import one_line
from proctor.models.documents import Json, dig, objects, parsed
from proctor.models.prices import Prices, Seller, priced, tier_of
from proctor.models.providers import endpoints
from proctor.models.spend import total
from proctor.models.usage import read_usage
from proctor.runner.answering.base import answered, failed, unscored
from proctor.settings import MAX_STATE_BYTES
from proctor.trajectories.steps import StepReader, as_text, is_empty, read_call, role_of, text_of
from proctor.v1.model_pb2 import STOP_REASON_UNSPECIFIED, Spend, StopReason
from proctor.v1.trajectory_pb2 import TrajectoryStep
from proctor.v1.trial_pb2 import Answer

_MAX_COST_USD = 1e6
_AWAITS_APPROVAL = "the agent waits for a person to approve a call, which Proctor cannot do"


class Unreadable(Exception):
    """The reply has a form that Proctor does not know, so any reading of it could be wrong."""


@dataclass
class AgentReply:
    output: Any = None  # text, or any JSON
    error: str = ""  # the agent says that it failed
    steps: list[TrajectoryStep] = field(default_factory=list)
    shows_tool_calls: bool = False
    fields: Json = field(default_factory=dict)  # such as `usage`, `context` and `state`
    awaits_approval: bool = False
    least_cost_usd: float = 0  # what it is known to have cost, even if the whole is not
    first_token_seconds: float | None = None
    stop_reason: StopReason.ValueType = STOP_REASON_UNSPECIFIED

    def as_answer(self, seconds: float, prices: Prices) -> Answer:
        spend = reported_spend(self.fields, prices)
        if self.least_cost_usd > spend.known_cost_usd:
            spend.known_cost_usd = self.least_cost_usd
            spend.ClearField("cost_usd")
        if self.awaits_approval:
            answer = unscored(_AWAITS_APPROVAL, counts_as_zero=True)
            answer.spend.CopyFrom(spend)
        elif self.error:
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
            if len(state_json) <= MAX_STATE_BYTES:
                turn.state_json = state_json
            else:
                turn.state_problem = f"it is over {MAX_STATE_BYTES >> 20} MiB"
        return answer


def read_reply(fields: Json, output: Any, prices: Prices, question: str = "") -> AgentReply:
    """Reads a reply's `messages` and `tool_calls`. Without an `output`, its last message is one."""
    reply = AgentReply(output, fields=fields)
    if messages := objects(fields.get("messages")):
        _read_messages(reply, messages, prices, question)
    if output == "" and fields.get("error"):
        reply.error = as_text(fields["error"])
    if (listed := fields.get("tool_calls")) or listed == []:
        reply.shows_tool_calls = True
        if calls := list(map(read_call, listed_calls(listed))):
            # A list does not say which calls were made together, so each is a step.
            reply.steps = [TrajectoryStep(role="assistant", tool_calls=[call]) for call in calls]
    return reply


def listed_calls(listed: Any) -> list[Json]:
    """Whatever cannot be read as a call becomes one with no name, and is not dropped."""
    if not isinstance(listed, list):
        return [{"arguments": as_text(listed)}]
    return [each if isinstance(each, dict) else {"name": each} for each in listed]


def cost_in(given: Any) -> float | None:
    cost = parsed(given) if isinstance(given, str) else given  # a decimal arrives as text
    return cost if type(cost) in (int, float) and 0 <= cost <= _MAX_COST_USD else None


def real_usage(usage: Any) -> Any:
    """Many OpenAI-compatible servers fill in zeros, since their clients demand the figures."""
    return usage if dig(usage, "prompt_tokens") != 0 else None


def reported_spend(reply: Any, prices: Prices) -> Spend:
    """Prices the usage that an agent reports, unless it reports its cost too."""
    usage = dig(reply, "usage")
    if isinstance(usage, list):
        parts = [_priced(each, dig(each, "model"), reply, prices) for each in usage]
        spend = total(parts or [Spend()])
    else:
        spend = _priced(usage, dig(reply, "model") or dig(usage, "model"), reply, prices)
    if (cost := cost_in(dig(reply, "cost_usd"))) is not None:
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


def _read_messages(reply: AgentReply, messages: list[Json], prices: Prices, question: str) -> None:
    asked = [n for n, message in enumerate(messages) if _is_question(message)]
    # An agent may write to itself in the user's role, as when it reflects on a draft.
    asked = [n for n in asked if text_of(messages[n].get("content")) == question] or asked
    own = messages[asked[-1] + 1 :] if asked else messages
    reader, usages = StepReader(), []
    for message in own:
        reader.read(message)
        usage = _usage_of(message)
        if usage or (role_of(message) == "assistant" and message.get("type") != "function_call"):
            usages.append(usage)
        if usage and reader.steps:
            reader.steps[-1].spend.CopyFrom(reported_spend({"usage": usage}, prices))
    reply.steps = [s for s in reader.steps if s.role == "assistant" and not is_empty(s)]
    # A chat's history may have only texts. LangChain's messages and Responses' items have it all.
    last = own[-1] if own else {}
    is_whole = isinstance(last.get("tool_calls"), list) or last.get("status") == "completed"
    reply.shows_tool_calls = bool(asked and is_whole) or any(s.tool_calls for s in reply.steps)
    if "usage" not in reply.fields and any(usages):
        reply.fields = reply.fields | {"usage": usages}
    if reply.output is None and not reply.fields.get("error"):
        reply.output = reply.fields.get("structured_response")
        is_answer = (last.get("role") or last.get("type")) in ("assistant", "ai")
        if reply.output is None and is_answer and "content" in last:
            reply.output = text_of(last["content"])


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
        if each and isinstance(each, str | dict)  # Ollama's `context` is a list of tokens
    ]
