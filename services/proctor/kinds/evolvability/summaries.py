"""Summarizes an agent's attempts, in all and by extender."""

from collections.abc import Sequence

from proctor.models.spend import total
from proctor.stats import intervals
from proctor.stats.counting import counts
from proctor.stats.samples import Sample
from proctor.stats.summaries import count_outcomes
from proctor.v1.trial_pb2 import (
    OUTCOME_PASSED,
    Attempt,
    AttemptSummary,
    Summary,
    Trial,
)


def add_attempts(summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
    if attempts := [(trial.number, attempt) for trial in trials for attempt in trial.attempts]:
        summary.attempts.CopyFrom(_summarize_attempts("", attempts, max_score))
        for name in dict.fromkeys(attempt.agent for _, attempt in attempts):
            own = [pair for pair in attempts if pair[1].agent == name]
            summary.extenders.append(_summarize_attempts(name, own, max_score))


def _summarize_attempts(
    agent: str, by_program: Sequence[tuple[int, Attempt]], max_points: float
) -> AttemptSummary:
    attempts = [attempt for _, attempt in by_program]
    spend = total(attempt.build.spend for attempt in attempts)
    summary = AttemptSummary(agent=agent, attempts=len(attempts), spend=spend)
    count_outcomes(summary, attempts)
    if summary.passed or summary.failed:
        ended = [pair for pair in by_program if counts(pair[1])]
        summary.total_points = sum(attempt.points for attempt in attempts)
        summary.mean_points = summary.total_points / len(ended)
        summary.pass_rate = summary.passed / len(ended)
        points = Sample.of((program, each.points) for program, each in ended)
        passes = Sample.of((program, each.outcome == OUTCOME_PASSED) for program, each in ended)
        figures = AttemptSummary(
            mean_points_interval=intervals.bounded(points, max_points),
            pass_rate_interval=intervals.bounded(passes),
        )
        summary.MergeFrom(figures)
    summary.mean_points_if_unscored_were_zero = summary.total_points / len(attempts)
    summary.pass_rate_if_unscored_were_zero = summary.passed / len(attempts)
    return summary
