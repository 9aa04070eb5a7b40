"""Scores a response on a rubric: extracts its program, measures it and decides each criterion."""

from proctor.kinds.rubric.score import criteria
from proctor.rpc.server import Context
from proctor.scorer.context import ScorerContext
from proctor.v1.scorer_pb2 import MeasureResponseRequest, ScoreResponseRequest
from proctor.v1.trial_pb2 import Trial


class RubricScorer:
    def __init__(self, scorer: ScorerContext) -> None:
        self._scorer = scorer

    async def measure_response(self, request: MeasureResponseRequest, context: Context) -> Trial:
        # Imported here because its lexers are slow to import.
        from proctor.kinds.rubric.score.measuring import measure

        return await measure(request, self._scorer.artifacts)

    async def score_response(self, request: ScoreResponseRequest, context: Context) -> Trial:
        with self._scorer.accounts.paying_for(request.step):
            return await criteria.score(request, self._scorer.judge, self._scorer.artifacts)
