"""A rubric: one coding task, scored on weighted dimensions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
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
    from proctor.v1.trial_pb2 import Summary, Trial


class Rubric(Kind):
    name = "rubric"
    folder = Path(__file__).parent
    tests_programs = takes_coding_agents = True

    def format(self) -> Format:
        from proctor.kinds.rubric.load import FORMAT

        return FORMAT

    def pipeline(self, mode: RunMode.ValueType) -> type[Pipeline]:
        from proctor.kinds.rubric.pipeline import RubricPipeline

        return RubricPipeline

    def view(self, mode: RunMode.ValueType) -> View:
        from proctor.kinds.rubric.view import RubricView

        return RubricView()

    def commands(self) -> Commands:
        from proctor.kinds.rubric.commands import RubricCommands

        return RubricCommands()

    def criteria(self, trial: Trial) -> list[Criterion]:
        from proctor.kinds.rubric.results import criteria

        return criteria(trial)

    def scorer_methods(self, scorer: ScorerContext) -> dict[str, Callable[..., object]]:
        from proctor.kinds.rubric.score import RubricScorer

        methods = RubricScorer(scorer)
        return {
            "MeasureResponse": methods.measure_response,
            "ScoreResponse": methods.score_response,
        }

    def add_to_summary(self, summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
        from proctor.kinds.rubric.results import add_dimensions

        add_dimensions(summary, trials, max_score)

    def drop_details(self, trial: Trial) -> None:
        from proctor.kinds.rubric.results import drop_details

        drop_details(trial)
