"""A suite: questions with expected answers, scored on accuracy, latency and cost."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.kinds.base import Criterion, Kind

if TYPE_CHECKING:
    from proctor.kinds.commands import Commands
    from proctor.loader.formats import Format
    from proctor.reporter.views import View
    from proctor.scheduler.runs.pipeline import Pipeline
    from proctor.scorer.context import ScorerContext
    from proctor.v1.run_pb2 import RunMode
    from proctor.v1.trial_pb2 import Summary as Summary
    from proctor.v1.trial_pb2 import Trial as Trial


class Suite(Kind):
    name = "suite"
    folder = Path(__file__).parent
    has_cases = True

    def format(self) -> Format:
        from proctor.kinds.suite.load import FORMAT

        return FORMAT

    def pipeline(self, mode: RunMode.ValueType) -> type[Pipeline]:
        from proctor.kinds.suite.pipeline import SuitePipeline

        return SuitePipeline

    def view(self, mode: RunMode.ValueType) -> View:
        from proctor.kinds.suite.view import SuiteView

        return SuiteView()

    def commands(self) -> Commands:
        from proctor.kinds.suite.commands import SuiteCommands

        return SuiteCommands()

    def criteria(self, trial: Trial) -> list[Criterion]:
        return [
            # Older runs do not mark what was judged, but an unnamed expectation shows it.
            Criterion(
                e.description,
                e.outcome,
                e.reason,
                e.check,
                e.judged or e.description.startswith("judge: "),
            )
            for e in trial.expectations
        ]

    def scorer_methods(self, scorer: ScorerContext) -> dict[str, Callable[..., object]]:
        from proctor.kinds.suite.score import SuiteScorer

        return {"ScoreAnswers": SuiteScorer(scorer).score_answers}
