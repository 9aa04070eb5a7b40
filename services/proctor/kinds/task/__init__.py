"""Tasks in Harbor's format: an agent works in a sandbox, and a verifier gives the reward."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from proctor.kinds.base import Criterion, Kind

if TYPE_CHECKING:
    from proctor.kinds.commands import Commands
    from proctor.loader.formats import Format
    from proctor.reporter.views import View
    from proctor.runner.context import RunnerContext
    from proctor.scheduler.runs.pipeline import Pipeline
    from proctor.scorer.context import ScorerContext
    from proctor.v1.run_pb2 import RunMode
    from proctor.v1.trial_pb2 import Summary, Trial


class Tasks(Kind):
    name = "task"
    folder = Path(__file__).parent
    marker = "task.toml"
    has_cases = True
    takes_coding_agents = True

    def format(self) -> Format:
        from proctor.kinds.task.load import FORMAT

        return FORMAT

    def pipeline(self, mode: RunMode.ValueType) -> type[Pipeline]:
        from proctor.kinds.task.pipeline import TaskPipeline, ValidationPipeline
        from proctor.v1.run_pb2 import RUN_MODE_VALIDATE

        return ValidationPipeline if mode == RUN_MODE_VALIDATE else TaskPipeline

    def view(self, mode: RunMode.ValueType) -> View:
        from proctor.kinds.task.view import TaskView
        from proctor.kinds.task.view.validation import ValidationView
        from proctor.v1.run_pb2 import RUN_MODE_VALIDATE

        return ValidationView() if mode == RUN_MODE_VALIDATE else TaskView()

    def commands(self) -> Commands:
        from proctor.kinds.task.commands import TaskCommands

        return TaskCommands()

    def criteria(self, trial: Trial) -> Iterator[Criterion]:
        from proctor.kinds.task.rewards import describe, is_full
        from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED

        # A task's only step has no name, and its verdict is the trial's.
        for step in (each for each in trial.task.steps if each.name):
            if not step.HasField("score"):
                yield Criterion(step.name, OUTCOME_UNSCORED, trial.reason)
                continue
            outcome = OUTCOME_PASSED if is_full(step.score) else OUTCOME_FAILED
            reason = step.forfeit or f"the verifier gave {describe(step.rewards)}"
            yield Criterion(step.name, outcome, reason)

    def runner_methods(self, runner: RunnerContext) -> dict[str, Callable[..., object]]:
        from proctor.kinds.task.run import TaskRunner

        methods = TaskRunner(runner)
        return {"RunTask": methods.run_task, "CheckTasks": methods.check_tasks}

    def scorer_methods(self, scorer: ScorerContext) -> dict[str, Callable[..., object]]:
        from proctor.kinds.task.score import score_task

        return {"ScoreTask": score_task}

    def has_cases_in(self, trials: Iterable[Trial]) -> bool:
        """With a single task, the repeats are all the samples that there are."""
        return any(trial.case_number for trial in trials)

    def add_to_summary(self, summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
        from proctor.kinds.task.rewards import add_to_summary

        add_to_summary(summary, trials)

    def drop_details(self, trial: Trial) -> None:
        if trial.HasField("task"):
            trial.task.ClearField("steps")
