"""Evolvability: a program is scored by how few lines other agents need to extend it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.kinds.base import Criterion, Kind

if TYPE_CHECKING:
    from proctor.kinds.commands import Commands
    from proctor.loader.formats import Format
    from proctor.reporter.views import View
    from proctor.scheduler.runs.pipeline import Pipeline
    from proctor.scorer.context import ScorerContext
    from proctor.stats.samples import Observation
    from proctor.v1.run_pb2 import RunMode
    from proctor.v1.trial_pb2 import Summary, Trial


class Evolvability(Kind):
    name = "evolvability"
    folder = Path(__file__).parent
    tests_programs = takes_coding_agents = True
    has_extenders = True

    def format(self) -> Format:
        from proctor.kinds.evolvability.load import FORMAT

        return FORMAT

    def pipeline(self, mode: RunMode.ValueType) -> type[Pipeline]:
        from proctor.kinds.evolvability.pipeline import EvolvabilityPipeline
        from proctor.kinds.evolvability.pipeline.validation import ValidationPipeline
        from proctor.v1.run_pb2 import RUN_MODE_VALIDATE

        return ValidationPipeline if mode == RUN_MODE_VALIDATE else EvolvabilityPipeline

    def view(self, mode: RunMode.ValueType) -> View:
        from proctor.kinds.evolvability.view import EvolvabilityView
        from proctor.kinds.evolvability.view.validation import ValidationView
        from proctor.v1.run_pb2 import RUN_MODE_VALIDATE

        return ValidationView() if mode == RUN_MODE_VALIDATE else EvolvabilityView()

    def commands(self) -> Commands:
        from proctor.kinds.evolvability.commands import EvolvabilityCommands

        return EvolvabilityCommands()

    def criteria(self, trial: Trial) -> Iterator[Criterion]:
        from proctor.messages import named_attempts

        yield from (Criterion(each.name, each.outcome, each.reason) for each in trial.tests.results)
        for name, attempt in named_attempts(trial):
            author = attempt.stored_change or attempt.agent
            yield Criterion(name, attempt.outcome, attempt.reason, f"The change by {author} works.")
            for each in attempt.tests.results:
                yield Criterion(f"{name}: {each.name}", each.outcome, each.reason)

    def scorer_methods(self, scorer: ScorerContext) -> dict[str, Callable[..., object]]:
        from proctor.kinds.evolvability.score import EvolvabilityScorer

        methods = EvolvabilityScorer(scorer)
        return {"ScoreAttempt": methods.score_attempt, "ScoreProgram": methods.score_program}

    def observations(self, trials: Sequence[Trial], figure: str) -> list[Observation]:
        from proctor.kinds.evolvability.points import of_fixed_program

        return of_fixed_program(trials, figure)

    def for_observations(self, trials: Sequence[Trial]) -> list[Trial]:
        from proctor.kinds.evolvability.points import only_points

        return list(map(only_points, trials))

    def add_to_summary(self, summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
        from proctor.kinds.evolvability.summaries import add_attempts

        add_attempts(summary, trials, max_score)
