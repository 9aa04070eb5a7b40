"""Sends a question to a web agent that may be down, and finds out if the question is the cause.

A lost reply proves nothing by itself: the agent may be restarting, or another case may have crashed
it. So a case fails only if its replies are also lost when it is asked alone, while the agent does
reply to a control question before and after.

A restart may have cost the agent its sessions, so a conversation is always repeated from its start.
"""

import asyncio
import contextlib
import math
from collections.abc import Mapping
from typing import Protocol

from proctor import shortages
from proctor.display import one_line
from proctor.errors import Misconfigured
from proctor.models.retries import Limit, Outage
from proctor.runner.answering.base import PAUSED, Session, TurnRequest, failed, unscored
from proctor.runner.answering.conversation import Conversation
from proctor.runner.answering.lock import SharedExclusiveLock
from proctor.settings import Settings
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.suite_pb2 import Question
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Answer
from proctor_supervisor import awake

_SHARED_TRIES = _ROUNDS_ALONE = 2
_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 1
_GREETING_SHARE = 0.8  # of `retry_seconds`


class NotSent(Exception):
    """The agent did not get the question, or the fault was this machine's."""


class ReplyLost(Exception):
    """The connection broke, or the reply's status says that the agent is down."""

    def __init__(self, how: str, seconds: float) -> None:
        super().__init__(how)
        self.seconds = seconds


class RequestRefused(Exception):
    """The agent refused this question. If it refuses a control question too, it may refuse all."""

    may_be_general = False  # even if the agent has answered before

    def __init__(self, answer: Answer, if_general: str) -> None:
        super().__init__(if_general)
        self.answer = answer


class Throttled(RequestRefused):
    headers: Mapping[str, str]


class Endpoint(Protocol):
    @property
    def is_busy(self) -> bool:
        """Whether a question has been sent that has no reply yet."""

    async def post(self, turn: TurnRequest) -> Answer:
        """Raises NotSent, ReplyLost or RequestRefused."""


class _AgentDown(Misconfigured):
    pass


class Delivery:
    def __init__(self, name: str, endpoint: Endpoint, settings: Settings) -> None:
        self._name, self._endpoint, self._limit = name, endpoint, Limit(settings)
        self._retry_seconds = settings.grace_seconds / 4  # how long the agent may be down
        self._lock, self._probing = SharedExclusiveLock(), asyncio.Lock()
        self._answered: Question | None = None
        self._replied_at = self._missed_at = self._lost_at = -math.inf
        self._has_given_up = self._drops_greetings = False
        self._lost: dict[str, None] = {}  # the inputs whose replies were lost since the last reply

    @property
    def has_answered(self) -> bool:
        return self._answered is not None

    async def ask(self, conversation: Conversation) -> Answer:
        """Raises Misconfigured if the agent stays down."""
        request = conversation.request
        for _ in range(_SHARED_TRIES):
            try:
                async with self._lock.shared():
                    return await self._converse(conversation)
            except ReplyLost:
                self._lost[request.question.input or request.question.user.goal] = None
            try:
                await self._wait_until_up(request)
            except _AgentDown as down:
                if self.has_answered or self._has_given_up:
                    raise
                # The agent may be up, and fail only on this case and on greetings. The next case
                # will show which.
                self._has_given_up = True
                return unscored(str(down), counts_as_zero=True)
        async with self._lock.exclusive():
            return await self._confirm(conversation)

    async def ask_control(self, like: AskAgentRequest) -> None:
        """Sends a control question. Raises RequestRefused if the agent refuses that too."""
        with contextlib.suppress(ReplyLost):
            await self._send(self._control(like))

    def _control(self, like: AskAgentRequest) -> TurnRequest:
        """The control question. A greeting is preferred, since a case may have side effects."""
        request = AskAgentRequest(timeout_seconds=like.timeout_seconds)
        request.agent.system_prompt = like.agent.system_prompt
        if self._drops_greetings and self._answered is not None:
            return TurnRequest(request, self._answered, Session())
        return TurnRequest(request, Question(input="Hello"), Session())

    async def _converse(self, conversation: Conversation) -> Answer:
        began_at = math.inf

        async def take_turn(turn: TurnRequest) -> Answer:
            try:
                return await self._within_rate_limit(turn)
            except ReplyLost:
                self._lost_at = awake.now()
                raise
            except RequestRefused as refusal:
                if turn.number == 1 or refusal.may_be_general:
                    raise
                return refusal.answer

        def check_session(answers: list[Answer]) -> None:
            nonlocal began_at
            if not answers[1:]:
                began_at = awake.now() - answers[0].latency_seconds
            elif max(self._lost_at, self._missed_at) > began_at:
                raise ReplyLost("went away during the conversation", answers[-1].latency_seconds)

        return await conversation.run(take_turn, check_session)

    async def _within_rate_limit(self, turn: TurnRequest) -> Answer:
        async def attempt() -> Answer:
            try:
                return await self._send(turn)
            except Throttled as throttled:
                raise Outage(str(throttled), 429, throttled.headers) from throttled

        try:
            return await self._limit.call(attempt)
        except Outage as outage:
            raise outage.__cause__ or outage from None

    async def _confirm(self, conversation: Conversation) -> Answer:
        request = conversation.request
        await self._wait_until_up(request)
        for _ in range(_ROUNDS_ALONE):
            # Send twice in a row, or a load balancer could alternate so that every control question
            # goes to its one healthy replica.
            for _ in range(2):
                try:
                    return await self._converse(conversation)
                except ReplyLost as lost:
                    last = lost
            await self._wait_until_up(request)
        return failed(f"{last} (each time, though it answers other questions)", last.seconds)

    async def _wait_until_up(self, request: AskAgentRequest) -> None:
        """Waits until the agent replies again. Waiting callers share one control question."""
        since = awake.now()
        async with self._probing:
            while self._replied_at <= since:
                try:
                    with contextlib.suppress(RequestRefused):
                        await self._send_once(self._control(request))
                except (NotSent, ReplyLost) as error:
                    is_late = awake.now() - since > self._retry_seconds * _GREETING_SHARE
                    has_fallback = self.has_answered and not self._drops_greetings
                    if is_late and has_fallback and isinstance(error, ReplyLost):
                        # The agent may be up, and reply only to its own cases.
                        self._drops_greetings = True
                    else:
                        await self._pause(since, error)

    async def _send(self, turn: TurnRequest) -> Answer:
        since = math.inf
        while True:
            try:
                return await self._send_once(turn)
            except NotSent as error:
                if turn.number > 1:
                    raise ReplyLost(str(error), 0) from error
                since = min(since, awake.now())
                await self._pause(since, error)
            if self.has_answered:
                # A server may listen before it has booted. That wait must not count as latency.
                await self._wait_until_up(turn.request)

    async def _send_once(self, turn: TurnRequest) -> Answer:
        request = turn.request
        async with shortages.reserve_call_files():
            watch = awake.Stopwatch()
            try:
                answer = await self._endpoint.post(turn)
            except NotSent:
                self._missed_at = awake.now()
                raise
            except RequestRefused:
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
        if answer.outcome == OUTCOME_PASSED and turn.number == 1:
            self._answered = turn.question
        return answer

    async def _pause(self, since: float, error: Exception) -> None:
        down_seconds = awake.now() - max(since, self._replied_at)
        if down_seconds > self._retry_seconds and not self._endpoint.is_busy:
            reason = f"{self._name} has been down for {self._retry_seconds:g} s: it {error}"
            if self._lost and isinstance(error, NotSent):
                inputs = one_line(", ".join(f"'{one_line(text, 40)}'" for text in self._lost), 400)
                reason += f". It went down while working on {inputs}"
            raise _AgentDown(reason)
        await asyncio.sleep(
            min(max(down_seconds / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
        )
