"""ScorerService."""

import asyncio
import functools
from collections.abc import AsyncIterator

from proctor import changes
from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.streams import serve_each
from proctor.rpc.worker import Worker
from proctor.scorer.evolvability import score_attempt, score_program
from proctor.scorer.judge import Judge
from proctor.scorer.rubric import criteria
from proctor.scorer.suite import score_answer
from proctor.scorer.summaries import summarize_all
from proctor.v1 import scorer_pb2 as pb
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck
from proctor.v1.scorer_pb2_grpc import ScorerServiceServicer
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED, Attempt, Trial

_MAX_FILES_LISTED = 500  # the diff has them all


class Scorer(Worker, ScorerServiceServicer):
    def __init__(
        self, artifacts: Artifacts, judge: Judge, accounts: Accounts, grace_seconds: float
    ) -> None:
        # Its steps are short, and all scorers weigh alike.
        super().__init__(1, accounts, grace_seconds)
        self._artifacts, self._judge = artifacts, judge

    def ScoreAnswers(
        self, request_iterator: AsyncIterator[pb.ScoreAnswersRequest], context: Context
    ) -> AsyncIterator[pb.ScoreAnswersResponse]:
        score = functools.partial(score_answer, judge=self._judge)
        return serve_each(request_iterator, score, pb.ScoreAnswersResponse, self.steps)

    async def CheckJudge(
        self, request: pb.CheckJudgeRequest, context: Context
    ) -> pb.CheckJudgeResponse:
        await self._judge.check(request.judge)
        return pb.CheckJudgeResponse()

    async def CheckModel(self, request: CheckModelRequest, context: Context) -> ModelCheck:
        with self.accounts.paying_for(request.step):
            return await self._judge.check_model(request)

    async def ScoreAttempt(self, request: pb.ScoreAttemptRequest, context: Context) -> Attempt:
        attempt = request.attempt
        if attempt.build.workspace_digest and attempt.build.outcome != OUTCOME_UNSCORED:
            before = await self._artifacts.get_files(request.before_digest)
            after = await self._artifacts.get_files(attempt.build.workspace_digest)
            change, diff = await asyncio.to_thread(changes.measure, before, after)
            change.diff_digest = await self._artifacts.put(diff.encode())
            if change.files[_MAX_FILES_LISTED:]:
                change.files.sort(key=lambda file: not file.charge_reason)
                del change.files[_MAX_FILES_LISTED:]
            attempt.change.CopyFrom(change)
        score_attempt(attempt, request.max_points)
        return attempt

    async def ScoreProgram(self, request: pb.ScoreProgramRequest, context: Context) -> Trial:
        score_program(request.trial, request.test_only, request.refactored)
        return request.trial

    async def MeasureResponse(self, request: pb.MeasureResponseRequest, context: Context) -> Trial:
        from proctor.scorer.rubric.measuring import measure  # with its lexers, which others spare

        return await measure(request, self._artifacts)

    async def ScoreResponse(self, request: pb.ScoreResponseRequest, context: Context) -> Trial:
        with self.accounts.paying_for(request.step):
            return await criteria.score(request, self._judge, self._artifacts)

    async def Summarize(
        self, request_iterator: AsyncIterator[pb.SummarizeRequest], context: Context
    ) -> pb.SummarizeResponse:
        by_agent: dict[str, list[Trial]] = {}
        control, max_score = "", 0.0
        async for request in request_iterator:
            control, max_score = control or request.control, max_score or request.max_score
            for agent in request.agents:
                by_agent.setdefault(agent, [])
            for trial in request.trials:
                by_agent.setdefault(trial.agent, []).append(trial)
        summaries = await asyncio.to_thread(summarize_all, by_agent, control, max_score)
        return pb.SummarizeResponse(summaries=summaries)
