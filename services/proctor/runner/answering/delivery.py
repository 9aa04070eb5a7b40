"""Gets a question to a web agent that may be away, and finds out if the question is the cause.

A lost reply says nothing by itself: the agent may be restarting, or another case may have crashed
it. So a case fails only if its replies are also lost when it is asked alone, between replies to a
control question.
"""

import asyncio
import contextlib
import math
from typing import Protocol

from proctor import shortages
from proctor.display import one_line
from proctor.errors import Misconfigured
from proctor.runner.answering.base import PAUSED, failed, unscored
from proctor.runner.answering.turns import Turns
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Answer
from proctor_supervisor import awake

_SHARED_TRIES = _ROUNDS_ALONE = 2
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1
_GREETING_SHARE = 0.8  # of the patience


class NotSent(Exception):
    """The agent did not get the question, or the fault was this machine's."""


class ReplyLost(Exception):
    """The connection broke, or what came back says that the agent is not there."""

    def __init__(self, how: str, seconds: float) -> None:
        super().__init__(how)
        self.seconds = seconds


class Objection(Exception):
    """A reply that is about this one question, unless a control question gets it too."""

    def __init__(self, answer: Answer, if_general: str) -> None:
        super().__init__(if_general)
        self.answer = answer


class Endpoint(Protocol):
    @property
    def is_busy(self) -> bool:
        """Whether a question has been sent that has no reply yet."""

    async def post(self, request: AskAgentRequest) -> Answer:
        """Raises NotSent, ReplyLost or Objection."""


class _Gone(Misconfigured):
    pass


class Delivery:
    def __init__(self, name: str, endpoint: Endpoint, patience: float) -> None:
        """`patience` is how long the agent may be away before the run stops."""
        self._name, self._endpoint, self._patience = name, endpoint, patience
        self._turns, self._watching = Turns(), asyncio.Lock()
        self._answered: AskAgentRequest | None = None
        self._replied_at = self._missed_at = -math.inf
        self._has_given_up = self._drops_greetings = False
        self._lost: dict[str, None] = {}  # the inputs whose replies were lost since the last reply

    @property
    def has_answered(self) -> bool:
        return self._answered is not None

    async def ask(self, request: AskAgentRequest) -> Answer:
        """Raises Misconfigured if the agent stays away."""
        for _ in range(_SHARED_TRIES):
            try:
                async with self._turns.shared():
                    return await self._send(request)
            except ReplyLost:
                self._lost[request.question.input] = None
            try:
                await self._until_back(request)
            except _Gone as gone:
                if self.has_answered or self._has_given_up:
                    raise
                # It may just be unable to take this case or a greeting. The next case will tell.
                self._has_given_up = True
                return unscored(str(gone), counts_as_zero=True)
        async with self._turns.alone():
            return await self._confirm(request)

    async def ask_control(self, like: AskAgentRequest) -> None:
        """Raises the Objection, if the agent has one to that too."""
        with contextlib.suppress(ReplyLost):
            await self._send(self._control(like))

    def _control(self, like: AskAgentRequest) -> AskAgentRequest:
        """A greeting if at all possible, since a case that is repeated may have a side effect."""
        if self._drops_greetings and self._answered is not None:
            return self._answered
        greeting = AskAgentRequest(timeout_seconds=like.timeout_seconds)
        greeting.question.input = "Hello"
        return greeting

    async def _confirm(self, request: AskAgentRequest) -> Answer:
        await self._until_back(request)
        for _ in range(_ROUNDS_ALONE):
            # Twice in a row, or a balancer could give all our controls to its one sound replica.
            for _ in range(2):
                try:
                    return await self._send(request)
                except ReplyLost as lost:
                    last = lost
            await self._until_back(request)
        return failed(f"{last} (each time, though it answers other questions)", last.seconds)

    async def _until_back(self, request: AskAgentRequest) -> None:
        """One control at a time serves all that wait."""
        since = awake.now()
        async with self._watching:
            while self._replied_at <= since:
                try:
                    with contextlib.suppress(Objection):
                        await self._send_once(self._control(request))
                except (NotSent, ReplyLost) as trouble:
                    is_late = awake.now() - since > self._patience * _GREETING_SHARE
                    has_fallback = self.has_answered and not self._drops_greetings
                    if is_late and has_fallback and isinstance(trouble, ReplyLost):
                        self._drops_greetings = True  # it may be there, and know only its cases
                    else:
                        await self._pause(since, trouble)

    async def _send(self, request: AskAgentRequest) -> Answer:
        since = math.inf
        while True:
            try:
                return await self._send_once(request)
            except NotSent as trouble:
                since = min(since, awake.now())
                await self._pause(since, trouble)
            if self.has_answered:
                # A server may listen before it has booted, and that wait is no case's latency.
                await self._until_back(request)

    async def _send_once(self, request: AskAgentRequest) -> Answer:
        async with shortages.room_for_call():
            watch = awake.Stopwatch()
            try:
                answer = await self._endpoint.post(request)
            except NotSent:
                self._missed_at = awake.now()
                raise
            except Objection:
                self._replied_at = awake.now()
                raise
        if answer.outcome == OUTCOME_FAILED and watch.was_interrupted:
            return unscored(f"{PAUSED} ({answer.reason})", counts_as_zero=False, retryable=True)
        is_late = answer.outcome == OUTCOME_FAILED and watch.seconds >= request.timeout_seconds
        if is_late and awake.now() - self._missed_at < watch.seconds:
            # A machine that goes down does not close its connections.
            raise ReplyLost("went away before it answered", answer.latency_seconds)
        self._replied_at = awake.now()
        self._lost.clear()
        if answer.outcome == OUTCOME_PASSED:
            self._answered = request
        return answer

    async def _pause(self, since: float, trouble: Exception) -> None:
        away = awake.now() - max(since, self._replied_at)
        if away > self._patience and not self._endpoint.is_busy:
            reason = f"{self._name} has been away for {self._patience:g} s: it {trouble}"
            if self._lost and isinstance(trouble, NotSent):
                inputs = one_line(", ".join(f"'{one_line(text, 40)}'" for text in self._lost), 400)
                reason += f". It went away while it worked on {inputs}"
            raise _Gone(reason)
        await asyncio.sleep(min(max(away / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS))
