"""Summarizes an agent's attempts: in all, by extender and by feature."""

from collections.abc import Hashable, Sequence
from statistics import fmean

from proctor.kinds.evolvability.points import mean_points, points_by_feature, unit_of
from proctor.messages import all_input, charged
from proctor.models.spend import extender_spend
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
    UpdateSummary,
)

_ByUnit = Sequence[tuple[Hashable, Attempt]]


def add_attempts(summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
    attempts = [
        (unit_of(trial.number, attempt) if trial.fixed_program else trial.number, attempt)
        for trial in trials
        for attempt in trial.attempts
    ]
    if not attempts:
        return
    summary.attempts.CopyFrom(_summarize_chains("", attempts, max_score))
    for name in dict.fromkeys(attempt.agent for _, attempt in attempts):
        own = [pair for pair in attempts if pair[1].agent == name]
        summary.extenders.append(_summarize_chains(name, own, max_score))
    means = points_by_feature([attempt for _, attempt in attempts])
    for update in sorted({attempt.update for _, attempt in attempts}):
        own = [pair for pair in attempts if pair[1].update == update]
        figures = _summarize_attempts("", own, max_score, means.get(update))
        summary.updates.append(_summarize_update(update or 1, own, figures))


def _summarize_update(update: int, by_unit: _ByUnit, figures: AttemptSummary) -> UpdateSummary:
    summary = UpdateSummary(update=update, attempts=figures)
    if working := [attempt for _, attempt in by_unit if attempt.outcome == OUTCOME_PASSED]:
        summary.mean_lines = fmean(map(charged, working))
        spend = extender_spend(working)
        if spend.HasField("usage"):
            summary.mean_tokens = (all_input(spend.usage) + spend.usage.output_tokens) / len(
                working
            )
        if spend.HasField("cost_usd"):
            summary.mean_cost_usd = spend.cost_usd / len(working)
    return summary


def _summarize_chains(agent: str, by_unit: _ByUnit, max_points: float) -> AttemptSummary:
    mean = mean_points([attempt for _, attempt in by_unit])
    return _summarize_attempts(agent, by_unit, max_points, mean)


def _summarize_attempts(
    agent: str, by_unit: _ByUnit, max_points: float, mean: float | None
) -> AttemptSummary:
    attempts = [attempt for _, attempt in by_unit]
    summary = AttemptSummary(agent=agent, attempts=len(attempts), spend=extender_spend(attempts))
    count_outcomes(summary, attempts)
    if summary.passed or summary.failed:
        ended = [pair for pair in by_unit if counts(pair[1])]
        summary.total_points = sum(attempt.points for attempt in attempts)
        summary.pass_rate = summary.passed / len(ended)
        points = Sample.of((unit, each.points) for unit, each in ended)
        passes = Sample.of((unit, each.outcome == OUTCOME_PASSED) for unit, each in ended)
        figures = AttemptSummary(
            mean_points=mean,
            mean_points_interval=None if mean is None else intervals.bounded(points, max_points),
            pass_rate_interval=intervals.bounded(passes),
        )
        summary.MergeFrom(figures)
    summary.mean_points_if_unscored_were_zero = summary.total_points / len(attempts)
    summary.pass_rate_if_unscored_were_zero = summary.passed / len(attempts)
    return summary
