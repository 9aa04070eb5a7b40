"""Sums up trials. What is unknown stays unknown."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from proctor.models.spend import all_spent_on, total, total_usage
from proctor.scorer import reasoning
from proctor.stats import differences, intervals
from proctor.stats.counting import counted, counts, mark_withheld_costs
from proctor.stats.samples import Sample, percentile, sample_of, unit_of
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


def summarize(agent: str, trials: Sequence[Trial], max_score: float) -> Summary:
    summary = Summary(agent=agent, trials=len(trials))
    mark_withheld_costs(trials)
    _count_outcomes(summary, trials)
    scored = counted(trials)
    if scores := _known(scored, "score"):
        interval = intervals.bounded(sample_of(scored, "score"), max_score)
        summary.MergeFrom(Summary(mean_score=fmean(scores), mean_score_interval=interval))
    if scores := _known(trials, "score_if_unscored_were_zero"):
        summary.mean_score_if_unscored_were_zero = fmean(scores)
    _add_pass_rate(summary, scored)
    _add_latency(summary, scored)
    _add_dimensions(summary, scored, max_score)
    _add_up_costs(summary, trials)
    if attempts := [(trial.number, attempt) for trial in trials for attempt in trial.attempts]:
        summary.attempts.CopyFrom(_summarize_attempts("", attempts, max_score))
        for name in dict.fromkeys(attempt.agent for _, attempt in attempts):
            own = [pair for pair in attempts if pair[1].agent == name]
            summary.extenders.append(_summarize_attempts(name, own, max_score))
    return summary


def summarize_all(
    by_agent: Mapping[str, Sequence[Trial]], control: str, max_score: float
) -> list[Summary]:
    summaries = [summarize(agent, trials, max_score) for agent, trials in by_agent.items()]
    baseline = sample_of(counted(by_agent.get(control, [])), "score")
    for summary in summaries if baseline else []:
        gain = differences.unpaired(
            baseline, sample_of(counted(by_agent[summary.agent]), "score"), max_score
        )
        if gain and summary.agent != control:
            summary.MergeFrom(Summary(gain=gain.difference, gain_interval=gain.interval))
    return summaries


def take_answer(trial: Trial, answer: Answer) -> bool:
    """Returns whether there is one to score. If not, the trial has its outcome."""
    trial.reasoning, trial.answer = reasoning.split(answer.text)
    trial.sandbox = answer.sandbox
    if answer.HasField("pod"):
        trial.pod.CopyFrom(answer.pod)
    trial.transcript_digest = answer.transcript_digest
    trial.abandoned_cost_usd = answer.abandoned_cost_usd
    if answer.stop_reason:
        trial.stop_reason = answer.stop_reason
    take_spend(trial, answer.spend)
    if answer.HasField("latency_seconds"):
        trial.latency_seconds = answer.latency_seconds
    if answer.outcome != OUTCOME_PASSED:
        trial.outcome, trial.reason = answer.outcome, answer.reason
        trial.score_if_unscored_were_zero = 0
        trial.counts_as_zero = answer.outcome == OUTCOME_UNSCORED and answer.counts_as_zero
        if answer.outcome == OUTCOME_FAILED:
            trial.score = 0
    return answer.outcome == OUTCOME_PASSED


def take_spend(trial: Trial, spend: Spend) -> None:
    """Makes it the evaluated agent's."""
    if spend.HasField("usage"):
        trial.usage.CopyFrom(spend.usage)
    if spend.HasField("cost_usd"):
        trial.cost_usd = spend.cost_usd
    trial.estimated = spend.estimated
    trial.models.extend(spend.models)


def _add_pass_rate(summary: Summary, scored: Sequence[Trial]) -> None:
    if not scored:
        return
    passes = Sample.of((unit_of(trial), trial.outcome == OUTCOME_PASSED) for trial in scored)
    rate = summary.passed / len(scored)
    summary.MergeFrom(Summary(pass_rate=rate, pass_rate_interval=intervals.bounded(passes)))
    if summary.passed and summary.failed:
        tally = Counter((each.case_id, each.outcome) for each in scored if not each.counts_as_zero)
        for case in dict.fromkeys(case for case, _ in tally):
            passed, failed = tally[case, OUTCOME_PASSED], tally[case, OUTCOME_FAILED]
            if passed and failed:
                summary.flaky_cases.add(case_id=case, passed=passed, failed=failed)


def _add_latency(summary: Summary, scored: Sequence[Trial]) -> None:
    if latencies := sorted(_known(scored, "latency_seconds")):
        figures = Summary(
            mean_latency_seconds=fmean(latencies),
            mean_latency_interval=intervals.positive(sample_of(scored, "latency_seconds")),
            p50_latency_seconds=percentile(latencies, 0.5),
            p95_latency_seconds=percentile(latencies, 0.95),
        )
        summary.MergeFrom(figures)


def _add_dimensions(summary: Summary, scored: Sequence[Trial], max_score: float) -> None:
    if not any(trial.HasField("rubric") for trial in scored):
        return
    # An agent that crashed has no dimensions, and a zero in each.
    graded = [{each.name: each.score for each in trial.rubric.dimensions} for trial in scored]
    for name in dict.fromkeys(name for scores in graded for name in scores):
        sample = Sample.of(enumerate(each.get(name, 0) for each in graded))
        interval = intervals.bounded(sample, max_score)
        summary.dimensions.add(name=name, score=sample.mean, score_interval=interval)


def _add_up_costs(summary: Summary, trials: Sequence[Trial]) -> None:
    costs = _known(trials, "cost_usd")
    summary.known_cost_usd = math.fsum(costs)
    summary.estimated = any(trial.estimated for trial in trials)
    summary.abandoned_cost_usd = math.fsum(trial.abandoned_cost_usd for trial in trials)
    rechecks = [recheck for trial in trials for recheck in trial.rechecks]
    summary.recheck_cost_usd = math.fsum(all_spent_on(each).known_cost_usd for each in rechecks)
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


def _summarize_attempts(
    agent: str, by_program: Sequence[tuple[int, Attempt]], max_points: float
) -> AttemptSummary:
    attempts = [attempt for _, attempt in by_program]
    spend = total(attempt.build.spend for attempt in attempts)
    summary = AttemptSummary(agent=agent, attempts=len(attempts), spend=spend)
    _count_outcomes(summary, attempts)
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


def _count_outcomes(summary: Summary | AttemptSummary, ended: Sequence[Trial | Attempt]) -> None:
    outcomes = [each.outcome for each in ended]
    summary.passed = outcomes.count(OUTCOME_PASSED)
    summary.failed = outcomes.count(OUTCOME_FAILED)
    summary.unscored = outcomes.count(OUTCOME_UNSCORED)
    summary.counted_as_zero = sum(each.counts_as_zero for each in ended)


def _known(trials: Sequence[Trial], figure: str) -> list[float]:
    return [getattr(trial, figure) for trial in trials if trial.HasField(figure)]  # type: ignore[arg-type]
