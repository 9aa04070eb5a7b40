"""Sums up trials. What is UNSCORED enters no mean, and what is unknown stays unknown."""

import math
from collections.abc import Sequence
from statistics import fmean

from proctor.models.spend import total, total_usage
from proctor.v1.model_pb2 import Spend
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Answer,
    Attempt,
    AttemptSummary,
    Summary,
    Trial,
)


def summarize(agent: str, trials: Sequence[Trial]) -> Summary:
    summary = Summary(agent=agent, trials=len(trials))
    _count_outcomes(summary, trials)
    scored = [trial for trial in trials if trial.outcome != OUTCOME_UNSCORED]
    if scores := _known(scored, "score"):
        summary.mean_score = fmean(scores)
    if scores := _known(trials, "score_if_unscored_were_zero"):
        summary.mean_score_if_unscored_were_zero = fmean(scores)
    if latencies := _known(scored, "latency_seconds"):
        summary.mean_latency_seconds = fmean(latencies)
    # An agent that crashed has no dimensions, and a zero in each.
    graded = [{each.name: each.score for each in trial.rubric.dimensions} for trial in scored]
    for name in dict.fromkeys(name for scores in graded for name in scores):
        summary.dimensions.add(name=name, score=fmean(each.get(name, 0) for each in graded))
    _add_up_costs(summary, trials)
    if attempts := [attempt for trial in trials for attempt in trial.attempts]:
        summary.attempts.CopyFrom(_summarize_attempts("", attempts))
        for name in dict.fromkeys(attempt.agent for attempt in attempts):
            own = [attempt for attempt in attempts if attempt.agent == name]
            summary.extenders.append(_summarize_attempts(name, own))
    return summary


def add_gains(summaries: Sequence[Summary], control: str) -> None:
    scored = {summary.agent: summary for summary in summaries if summary.HasField("mean_score")}
    if baseline := scored.pop(control, None):
        for summary in scored.values():
            summary.gain = summary.mean_score - baseline.mean_score


def take_answer(trial: Trial, answer: Answer) -> bool:
    """Returns whether there is one to score. If not, the trial has its outcome."""
    trial.answer, trial.sandbox = answer.text, answer.sandbox
    if answer.HasField("pod"):
        trial.pod.CopyFrom(answer.pod)
    trial.transcript_digest = answer.transcript_digest
    trial.abandoned_cost_usd = answer.abandoned_cost_usd
    take_spend(trial, answer.spend)
    if answer.HasField("latency_seconds"):
        trial.latency_seconds = answer.latency_seconds
    if answer.outcome != OUTCOME_PASSED:
        trial.outcome, trial.reason = answer.outcome, answer.reason
        trial.score_if_unscored_were_zero = 0
        if answer.outcome == OUTCOME_FAILED:
            trial.score = 0
    return answer.outcome == OUTCOME_PASSED


def take_spend(trial: Trial, spend: Spend) -> None:
    """Makes it the evaluated agent's."""
    trial.MergeFrom(
        Trial(
            usage=spend.usage if spend.HasField("usage") else None,
            cost_usd=spend.cost_usd if spend.HasField("cost_usd") else None,
            estimated=spend.estimated,
            models=spend.models,
        )
    )


def _add_up_costs(summary: Summary, trials: Sequence[Trial]) -> None:
    costs = _known(trials, "cost_usd")
    summary.known_cost_usd = math.fsum(costs)
    summary.estimated = any(trial.estimated for trial in trials)
    summary.abandoned_cost_usd = math.fsum(trial.abandoned_cost_usd for trial in trials)
    if trials and len(costs) == len(trials):
        summary.cost_usd = summary.known_cost_usd
    if trials and (
        usage := total_usage([t.usage if t.HasField("usage") else None for t in trials])
    ):
        summary.usage.CopyFrom(usage)
    if judged := [trial.judge_spend for trial in trials if trial.HasField("judge_spend")]:
        summary.judge_spend.CopyFrom(total(judged))
    attempts = [attempt for trial in trials for attempt in trial.attempts]
    if attempts:
        summary.extender_spend.CopyFrom(total(attempt.build.spend for attempt in attempts))
    parts: list[Trial | Attempt] = [*trials, *attempts]
    if tested := [part.tests for part in parts if part.tests.HasField("spend")]:
        summary.tester_spend.CopyFrom(total(report.spend for report in tested))
        summary.tester_calls = sum(report.model_calls for report in tested)
        summary.tester_calls_saved = sum(report.model_calls_saved for report in tested)


def _summarize_attempts(agent: str, attempts: Sequence[Attempt]) -> AttemptSummary:
    spend = total(attempt.build.spend for attempt in attempts)
    summary = AttemptSummary(agent=agent, attempts=len(attempts), spend=spend)
    _count_outcomes(summary, attempts)
    if scored := summary.passed + summary.failed:
        summary.total_points = sum(attempt.points for attempt in attempts)
        summary.mean_points = summary.total_points / scored
        summary.pass_rate = summary.passed / scored
    summary.mean_points_if_unscored_were_zero = summary.total_points / len(attempts)
    summary.pass_rate_if_unscored_were_zero = summary.passed / len(attempts)
    return summary


def _count_outcomes(summary: Summary | AttemptSummary, ended: Sequence[Trial | Attempt]) -> None:
    outcomes = [each.outcome for each in ended]
    summary.passed = outcomes.count(OUTCOME_PASSED)
    summary.failed = outcomes.count(OUTCOME_FAILED)
    summary.unscored = outcomes.count(OUTCOME_UNSCORED)


def _known(trials: Sequence[Trial], figure: str) -> list[float]:
    return [getattr(trial, figure) for trial in trials if trial.HasField(figure)]  # type: ignore[arg-type]
