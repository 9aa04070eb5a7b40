"""Helpers shared by every kind of agent that answers questions."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from proctor.display import one_line, storable
from proctor.messages import describe_stop
from proctor.models.documents import dig
from proctor.models.prices import Prices, Seller, priced, tier_of
from proctor.models.providers import Providers, endpoints
from proctor.models.usage import read_usage
from proctor.rpc.artifacts import Artifacts
from proctor.sandboxes.network import Sandboxes
from proctor.secrecy import HIDDEN
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import STOP_REASON_UNFINISHED, STOP_REASON_UNSPECIFIED, Spend, StopReason
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.suite_pb2 import Question
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Answer

Ask = Callable[[AskAgentRequest], Awaitable[Answer]]
MAX_ANSWER_BYTES = 1 << 20
PAUSED = "Proctor was paused or asleep while the agent worked"
TOO_LONG = f"gave an answer of over {MAX_ANSWER_BYTES >> 20} MiB"


@dataclass(frozen=True)
class Resources:
    settings: Settings
    providers: Providers
    sandboxes: Sandboxes
    artifacts: Artifacts
    closing: contextlib.AsyncExitStack


def system_prompt(agent: Agent, question: Question) -> str:
    return "\n\n".join(filter(None, (agent.system_prompt, question.system)))


def history(question: Question) -> list[dict[str, str]]:
    return [{"role": turn.role, "content": turn.content} for turn in question.history]


def messages(question: Question) -> list[dict[str, str]]:
    return [*history(question), {"role": "user", "content": question.input}]


def answered(
    text: str,
    seconds: float,
    spend: Spend,
    stop_reason: StopReason.ValueType = STOP_REASON_UNSPECIFIED,
) -> Answer:
    if len((text := storable(text)).encode()) > MAX_ANSWER_BYTES:
        return failed(TOO_LONG, seconds, spend)
    remark = f"a secret in the answer was replaced with {HIDDEN}" if HIDDEN in text else ""
    return Answer(
        outcome=OUTCOME_UNSCORED if stop_reason == STOP_REASON_UNFINISHED else OUTCOME_PASSED,
        text=text,
        reason=remark or describe_stop(stop_reason),
        latency_seconds=seconds,
        spend=spend,
        stop_reason=stop_reason,
    )


def failed(how: str, seconds: float, spend: Spend | None = None) -> Answer:
    reason = storable(f"the agent {how}")
    return Answer(outcome=OUTCOME_FAILED, reason=reason, latency_seconds=seconds, spend=spend)


def unscored(reason: str, *, counts_as_zero: bool, retryable: bool = False) -> Answer:
    return Answer(
        outcome=OUTCOME_UNSCORED,
        reason=storable(reason),
        counts_as_zero=counts_as_zero,
        retryable=retryable,
    )


def reported_spend(reply: Any, prices: Prices) -> Spend:
    """Prices the usage that an agent reports. If it reports none, the spend is unknown."""
    usage = dig(reply, "usage")
    if hasattr(usage, "model_dump"):  # an SDK's own object
        usage = usage.model_dump()
    model = str(dig(reply, "model") or dig(usage, "model") or "")
    provider, _, name = model.partition(":")
    if not (counts := read_usage(usage)):
        return Spend(models=[one_line(model)] if usage and model else [])
    seller = Seller()
    if name and (endpoint := endpoints.named().get(provider)):
        # The agent may call a different host from the one configured here, so ignore our URL.
        seller, model = endpoint.seller._replace(url=""), name
    return priced(counts, seller, [model], prices, tier_of(reply, usage))
