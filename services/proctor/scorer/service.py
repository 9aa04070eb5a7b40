"""ScorerService. The methods that score a trial come from the benchmark kinds."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from proctor.kinds import KINDS, kind_named
from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.worker import Worker
from proctor.scorer.context import ScorerContext
from proctor.scorer.judge import Judge
from proctor.stats.summaries import summarize_all
from proctor.v1 import scorer_pb2 as pb
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck
from proctor.v1.trial_pb2 import Trial


class Scorer(Worker):
    def __init__(
        self, artifacts: Artifacts, judge: Judge, accounts: Accounts, grace_seconds: float
    ) -> None:
        # Scoring steps are short and take no slot. A capacity of 1 just weights all scorers
        # equally.
        super().__init__(1, accounts, grace_seconds)
        self._judge = judge
        scorer = ScorerContext(artifacts, judge, accounts, self.steps)
        for kind in KINDS.values():
            vars(self).update(kind.scorer_methods(scorer))

    async def CheckJudge(
        self, request: pb.CheckJudgeRequest, context: Context
    ) -> pb.CheckJudgeResponse:
        await self._judge.check(request.judge)
        return pb.CheckJudgeResponse()

    async def CheckModel(self, request: CheckModelRequest, context: Context) -> ModelCheck:
        with self.accounts.paying_for(request.step):
            return await self._judge.check_model(request)

    async def Summarize(
        self, request_iterator: AsyncIterator[pb.SummarizeRequest], context: Context
    ) -> pb.SummarizeResponse:
        whole = pb.SummarizeRequest()
        async for part in request_iterator:
            whole.MergeFrom(part)
        kind = kind_named(whole.kind or _kind_in_first_release(whole.trials))
        summaries = await asyncio.to_thread(
            summarize_all, kind, whole.agents, whole.trials, whole.control, whole.max_score
        )
        return pb.SummarizeResponse(summaries=summaries)


def _kind_in_first_release(trials: Sequence[Trial]) -> str:
    """A scheduler of the first release does not name the kind, and it knows only these three."""
    if any(trial.case_number for trial in trials):
        return "suite"
    return "rubric" if any(trial.HasField("rubric") for trial in trials) else "evolvability"
