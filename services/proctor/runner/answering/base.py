"""Helpers shared by every kind of agent that answers questions."""

import contextlib
import functools
import uuid
from dataclasses import dataclass, field
from typing import Any

from proctor.display import printable, storable
from proctor.messages import describe_stop
from proctor.models.providers import Providers
from proctor.rpc.artifacts import Artifacts
from proctor.runner.suite_code.tools import SuiteTools
from proctor.sandboxes.network import Sandboxes
from proctor.secrecy import HIDDEN
from proctor.settings import Settings
from proctor.trajectories.texts import without_middle
from proctor.v1.model_pb2 import STOP_REASON_UNFINISHED, STOP_REASON_UNSPECIFIED, Spend, StopReason
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.suite_pb2 import Question
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Answer

_MAX_TRACEBACK = 8000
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


@dataclass
class Session:
    """What the turns of one conversation share."""

    servers_id: str | int | None = None  # if the agent's server chose an id
    is_recorded: bool = False  # its trajectory is kept, even if the answer says it all
    tools: SuiteTools | None = None
    memory: dict[str, Any] = field(default_factory=dict)  # for the agent's kind to use

    @functools.cached_property
    def own_id(self) -> str:
        return str(uuid.uuid4())

    @property
    def id(self) -> str:
        return self.own_id if self.servers_id is None else str(self.servers_id)


@dataclass(frozen=True)
class TurnRequest:
    request: AskAgentRequest
    question: Question  # with the earlier turns as its history
    session: Session
    number: int = 1
    spent_usd: float = 0  # by the whole step, before this turn

    @property
    def system(self) -> str:
        return "\n\n".join(filter(None, (self.request.agent.system_prompt, self.question.system)))

    @property
    def history(self) -> list[dict[str, str]]:
        return [{"role": turn.role, "content": turn.content} for turn in self.question.history]

    @property
    def messages(self) -> list[dict[str, str]]:
        return [*self.history, {"role": "user", "content": self.question.input}]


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


def with_traceback(answer: Answer, traceback: str) -> Answer:
    answer.traceback = without_middle(printable(traceback).strip(), _MAX_TRACEBACK)
    return answer
