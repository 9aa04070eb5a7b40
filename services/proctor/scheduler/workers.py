"""Calls to the runner, the tester and the scorer. What goes wrong on the way is UNSCORED."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

import grpc
import structlog

from proctor.errors import BadInput, Full, Misconfigured, NotReady, ProctorError, Unavailable
from proctor.rpc.patience import patiently
from proctor.rpc.status import calling
from proctor.rpc.streams import SharedStream
from proctor.v1 import scorer_pb2
from proctor.v1.agent_pb2 import Agent
from proctor.v1.model_pb2 import Model
from proctor.v1.runner_pb2 import AskAgentRequest, CheckAgentRequest, RunAgentRequest
from proctor.v1.runner_pb2_grpc import RunnerServiceStub
from proctor.v1.scorer_pb2_grpc import ScorerServiceStub
from proctor.v1.step_pb2 import CancelStepsRequest
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.tester_pb2_grpc import TesterServiceStub
from proctor.v1.trial_pb2 import (
    OUTCOME_UNSCORED,
    AgentResult,
    Answer,
    Attempt,
    Summary,
    TestReport,
    Trial,
)

Tell = Callable[[str], Awaitable[None]]
StepResult = TypeVar("StepResult", AgentResult, TestReport)
Tried = TypeVar("Tried", AgentResult, TestReport, Answer)
Scored = TypeVar("Scored", Attempt, Trial)
TRIES = 3
log = structlog.get_logger()


class Workers:
    def __init__(self, channel_to: Callable[[str], grpc.aio.Channel], patience: float) -> None:
        self._runner = RunnerServiceStub(channel_to("runner"))
        self._tester = TesterServiceStub(channel_to("tester"))
        self._scorer = ScorerServiceStub(channel_to("scorer"))
        self._patience = patience

    async def run_agent(self, request: RunAgentRequest, tell: Tell) -> AgentResult:
        return await self._long_step("runner", self._runner.RunAgent, request, AgentResult, tell)

    async def test_program(self, request: TestProgramRequest, tell: Tell) -> TestReport:
        return await self._long_step("tester", self._tester.TestProgram, request, TestReport, tell)

    def question_stream(self) -> SharedStream:
        return SharedStream(self._runner.AskAgent, "the runner")

    def answer_stream(self) -> SharedStream:
        return SharedStream(self._scorer.ScoreAnswer, "the scorer")

    async def ask_agent(self, stream: SharedStream, request: AskAgentRequest) -> Answer:
        async def call(_: int) -> Any:
            try:
                return await patiently(lambda: stream.call(request), self._patience)
            except NotReady as error:  # it would be so for every question
                raise Misconfigured(str(error)) from error

        return await _with_tries(call, Answer, tell=None)

    async def score_answer(
        self, stream: SharedStream, request: scorer_pb2.ScoreAnswerRequest
    ) -> Trial:
        return await self._score(lambda: stream.call(request), request.trial)

    async def check(self, agents: Iterable[Agent], judge: Model | None) -> None:
        """Raises NotReady. If a worker is away just now, the run will find out."""
        with contextlib.suppress(Unavailable):
            with calling("the runner"):
                for agent in agents:
                    await self._runner.CheckAgent(CheckAgentRequest(agent=agent))
            with calling("the scorer"):
                if judge:
                    await self._scorer.CheckJudge(scorer_pb2.CheckJudgeRequest(judge=judge))

    async def score_attempt(self, request: scorer_pb2.ScoreAttemptRequest) -> Attempt:
        return await self._score(lambda: self._scorer.ScoreAttempt(request), request.attempt)

    async def score_program(self, request: scorer_pb2.ScoreProgramRequest) -> Trial:
        return await self._score(lambda: self._scorer.ScoreProgram(request), request.trial)

    async def summarize(self, parts: Iterable[scorer_pb2.SummarizeRequest]) -> list[Summary]:
        with calling("the scorer"):
            return list((await self._scorer.Summarize(iter(parts))).summaries)

    async def cancel(self, run_id: str) -> None:
        async def on(worker: RunnerServiceStub | TesterServiceStub) -> None:
            # A worker that we cannot reach drops the steps itself, when their grace is over.
            with contextlib.suppress(grpc.aio.AioRpcError):
                await worker.CancelSteps(CancelStepsRequest(run_id=run_id), timeout=30)

        await asyncio.gather(on(self._runner), on(self._tester))

    async def _long_step(
        self, worker: str, method: Any, request: Any, result_type: type[StepResult], tell: Tell
    ) -> StepResult:
        async def call(number: int) -> Any:
            request.step.try_number = number
            return await self._follow(worker, method, request, tell)

        return await _with_tries(call, result_type, tell)

    async def _follow(self, worker: str, method: Any, request: Any, tell: Tell) -> Any:
        told = ""

        async def tell_news(message: str) -> None:
            nonlocal told
            if message != told:
                await tell(told := message)

        async def attach() -> Any:
            call = method(request)
            try:
                with calling(f"the {worker}"):
                    async for update in call:
                        if update.HasField("result"):
                            return update.result
                        await tell_news(update.progress)
                raise Unavailable(f"the {worker} hung up")
            except Unavailable:
                await tell_news(f"waiting for the {worker}, which does not answer")
                raise
            finally:
                call.cancel()

        while True:
            with contextlib.suppress(Full):
                return await patiently(attach, self._patience)
            await asyncio.sleep(0.2)

    async def _score(self, call: Callable[[], Awaitable[Scored]], unscored: Scored) -> Scored:
        async def ask() -> Scored:
            with calling("the scorer"):
                return await call()

        for _ in range(TRIES):
            try:
                return await patiently(ask, self._patience)
            except Misconfigured:
                raise
            except ProctorError as error:
                reason = str(error)
        unscored.outcome, unscored.reason = OUTCOME_UNSCORED, reason
        if isinstance(unscored, Trial):
            unscored.score_if_unscored_were_zero = 0
        return unscored


async def _with_tries(
    call: Callable[[int], Awaitable[Any]], result_type: type[Tried], tell: Tell | None
) -> Tried:
    abandoned_cost = 0.0
    for number in range(1, TRIES + 1):
        try:
            result: Tried = await call(number)
        except Misconfigured:
            raise
        except ProctorError as error:
            lasting = isinstance(error, BadInput | NotReady)
            result = result_type(outcome=OUTCOME_UNSCORED, reason=str(error), retryable=not lasting)
        if not isinstance(result, TestReport):
            result.abandoned_cost_usd += abandoned_cost
            abandoned_cost = result.abandoned_cost_usd + result.spend.known_cost_usd
        if not result.retryable or number == TRIES:
            break
        log.info("trying again", reason=result.reason)
        if tell:
            await tell(f"trying again: {result.reason}")
        await asyncio.sleep(number)
    return result
