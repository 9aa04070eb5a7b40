"""Keeps an agent's connections and files ready for as long as its run sends questions."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from proctor.models import account
from proctor.runner import answering
from proctor.runner.answering.base import PAUSED, Ask, Resources
from proctor.tasks import TaskSet
from proctor.v1.model_pb2 import Spend
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Answer
from proctor_supervisor import awake

_IDLE_SECONDS = 30
_UNMETERED_KINDS = "http", "python"
_KINDS_THAT_CAN_PAUSE_US = "script", "python"
_FIRST_ANSWER_USD, _SECOND_ANSWER_USD = 10, 0.25


@dataclass
class _Entry:
    closing: contextlib.AsyncExitStack = field(default_factory=contextlib.AsyncExitStack)
    preparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    ask: Ask | None = None
    asking: int = 0
    asked: int = 0


class PreparedAgents:
    def __init__(self, resources: Callable[[contextlib.AsyncExitStack], Resources]) -> None:
        self._resources = resources
        self._entries: dict[tuple[str, bytes], _Entry] = {}
        self._tasks = TaskSet()

    async def ask(self, request: AskAgentRequest) -> Answer:
        key = request.step.run_id, request.agent.SerializeToString(deterministic=True)
        if not (entry := self._entries.get(key)):
            entry = self._entries[key] = _Entry()
            self._tasks.start(self._close_when_idle(key, entry))
        entry.asking += 1
        try:
            async with entry.preparing:
                if not entry.ask:
                    resources = self._resources(entry.closing)
                    entry.ask = await answering.prepare(request.agent, resources)
            watch = awake.Stopwatch()
            if request.agent.WhichOneof("kind") in _UNMETERED_KINDS:
                answer = await _ask_on_account(entry.ask, request)
            else:
                answer = await entry.ask(request)
            if answer.outcome == OUTCOME_PASSED and watch.was_interrupted:
                _drop_latency(answer, request)
            return answer
        finally:
            entry.asking -= 1
            entry.asked += 1

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _close_when_idle(self, key: tuple[str, bytes], entry: _Entry) -> None:
        async with entry.closing:
            seen = -1
            while entry.asking or entry.asked != seen:
                seen = entry.asked
                await asyncio.sleep(_IDLE_SECONDS)
            del self._entries[key]


def _drop_latency(answer: Answer, request: AskAgentRequest) -> None:
    """The agent may have kept working while Proctor was paused, so the latency could be too low."""
    answer.ClearField("latency_seconds")
    if request.needs_latency:
        answer.outcome, answer.retryable = OUTCOME_UNSCORED, True
        answer.reason = f"{PAUSED}, so its latency is unknown"
        answer.counts_as_zero = request.agent.WhichOneof("kind") in _KINDS_THAT_CAN_PAUSE_US


async def _ask_on_account(ask: Ask, request: AskAgentRequest) -> Answer:
    async with account.reserve(request.agent.name, _estimate) as reservation:
        try:
            answer = await ask(request)
        except asyncio.CancelledError:
            reservation.ending = account.Ending.STOPPED
            raise
        cost = answer.spend.known_cost_usd + answer.abandoned_cost_usd
        reservation.spends.append(Spend(cost_usd=cost, known_cost_usd=cost))
        reservation.is_answered = answer.outcome == OUTCOME_PASSED or cost > 0
        if not reservation.is_answered and answer.latency_seconds >= request.timeout_seconds:
            # The agent keeps working, and spending, after the timeout.
            reservation.ending = account.Ending.STOPPED
        return answer


def _estimate(answers: int) -> float:
    """A web or Python agent's spend has no upper bound, so the estimate falls only gradually."""
    return _SECOND_ANSWER_USD / answers if answers else _FIRST_ANSWER_USD
