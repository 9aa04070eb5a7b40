"""Keeps an agent's connections and files ready for as long as its run sends questions."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from proctor.runner import answering
from proctor.runner.answering.base import PAUSED, Resources
from proctor.runner.answering.conversation import Ask, Conversation
from proctor.tasks import TaskSet
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, OUTCOME_UNSCORED, Answer
from proctor_supervisor import awake

_IDLE_SECONDS = 30
_KINDS_THAT_CAN_PAUSE_US = "script", "python"


@dataclass
class _Entry:
    resources: Resources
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
            entry = self._entries[key] = _Entry(self._resources(contextlib.AsyncExitStack()))
            self._tasks.start(self._close_when_idle(key, entry))
        entry.asking += 1
        try:
            async with entry.preparing:
                if not entry.ask:
                    entry.ask = await answering.prepare(request.agent, entry.resources)
            watch, conversation = awake.Stopwatch(), Conversation(request, entry.resources)
            answer = await entry.ask(conversation)
            conversation.add_other_costs(answer)
            if answer.outcome == OUTCOME_PASSED and watch.was_interrupted:
                _drop_latency(answer, request)
            return answer
        finally:
            entry.asking -= 1
            entry.asked += 1

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _close_when_idle(self, key: tuple[str, bytes], entry: _Entry) -> None:
        async with entry.resources.closing:
            seen = -1
            while entry.asking or entry.asked != seen:
                seen = entry.asked
                await asyncio.sleep(_IDLE_SECONDS)
            del self._entries[key]


def _drop_latency(answer: Answer, request: AskAgentRequest) -> None:
    """The agent may have kept working while Proctor was paused, so the latency could be too low."""
    answer.ClearField("latency_seconds")
    for turn in answer.trajectory.turns:
        turn.ClearField("latency_seconds")
        turn.ClearField("first_token_seconds")
    if request.needs_latency:
        answer.outcome, answer.retryable = OUTCOME_UNSCORED, True
        answer.reason = f"{PAUSED}, so its latency is unknown"
        answer.counts_as_zero = request.agent.WhichOneof("kind") in _KINDS_THAT_CAN_PAUSE_US
