"""Summarizes trials. An unknown value is left unset, and is not treated as zero."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from proctor.kinds.base import Kind
from proctor.models.spend import all_spent_on, extender_spend, total, total_usage
from proctor.stats import differences, intervals
from proctor.stats.counting import counted, mark_withheld
from proctor.stats.repeats import pass_at_k
from proctor.stats.samples import Sample, percentile, sample_of, score_sample, unit_of
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Attempt,
    AttemptSummary,
    Summary,
    Trial,
)


def summarize(kind: Kind, agent: str, trials: Sequence[Trial], max_score: float) -> Summary:
    summary = Summary(agent=agent, trials=len(trials))
    mark_withheld(trials)
    count_outcomes(summary, trials)
    scored = counted(trials)
    if scores := _known(scored, "score"):
        interval = intervals.bounded(score_sample(kind, scored), max_score)
        summary.MergeFrom(Summary(mean_score=fmean(scores), mean_score_interval=interval))
    if scores := _known(trials, "score_if_unscored_were_zero"):
        summary.mean_score_if_unscored_were_zero = fmean(scores)
    _add_pass_rate(kind, summary, scored)
    _add_latency(kind, summary, scored)
    summary.pass_at_k.extend(pass_at_k(scored))
    _add_tags(summary, trials, scored)
    kind.add_to_summary(summary, trials, max_score)
    _add_up_costs(summary, trials)
    return summary


def summarize_all(
    kind: Kind, agents: Iterable[str], trials: Iterable[Trial], control: str, max_score: float
) -> list[Summary]:
    """Returns one summary for each agent, in order. Gains are measured from the agent `control`."""
    by_agent: dict[str, list[Trial]] = {agent: [] for agent in agents}
    for trial in trials:
        by_agent.setdefault(trial.agent, []).append(trial)
    summaries = [summarize(kind, agent, own, max_score) for agent, own in by_agent.items()]
    baseline = counted(by_agent.get(control, []))
    for summary in summaries if baseline else []:
        gain = differences.of_scores(kind, baseline, counted(by_agent[summary.agent]), max_score)
        if gain and summary.agent != control:
            summary.MergeFrom(Summary(gain=gain.difference, gain_interval=gain.interval))
    return summaries


def _add_pass_rate(kind: Kind, summary: Summary, scored: Sequence[Trial]) -> None:
    if not scored:
        return
    passes = Sample.of((unit_of(kind, trial), trial.outcome == OUTCOME_PASSED) for trial in scored)
    rate = summary.passed / len(scored)
    summary.MergeFrom(Summary(pass_rate=rate, pass_rate_interval=intervals.bounded(passes)))
    if summary.passed and summary.failed:
        tally = Counter((each.case_id, each.outcome) for each in scored if not each.counts_as_zero)
        for case in dict.fromkeys(case for case, _ in tally):
            passed, failed = tally[case, OUTCOME_PASSED], tally[case, OUTCOME_FAILED]
            if passed and failed:
                summary.flaky_cases.add(case_id=case, passed=passed, failed=failed)


def _add_latency(kind: Kind, summary: Summary, scored: Sequence[Trial]) -> None:
    if latencies := sorted(_known(scored, "latency_seconds")):
        figures = Summary(
            mean_latency_seconds=fmean(latencies),
            mean_latency_interval=intervals.positive(sample_of(kind, scored, "latency_seconds")),
            p50_latency_seconds=percentile(latencies, 0.5),
            p95_latency_seconds=percentile(latencies, 0.95),
        )
        summary.MergeFrom(figures)
    timed = [trial for trial in scored if trial.HasField("latency_seconds")]
    if any(trial.turn_count for trial in timed):
        turns = sum(trial.turn_count or 1 for trial in timed)
        summary.mean_turn_latency_seconds = math.fsum(latencies) / turns
    if first_tokens := _known(scored, "first_token_seconds"):
        summary.mean_first_token_seconds = fmean(first_tokens)


def _add_tags(summary: Summary, trials: Sequence[Trial], scored: Sequence[Trial]) -> None:
    every, counting = _by_tag(trials), _by_tag(scored)
    for tag, own in sorted(every.items()):
        outcomes = Counter(trial.outcome for trial in own)
        row = summary.tags.add(tag=tag, trials=len(own), unscored=outcomes[OUTCOME_UNSCORED])
        row.passed, row.failed = outcomes[OUTCOME_PASSED], outcomes[OUTCOME_FAILED]
        if scores := _known(counting[tag], "score"):
            row.mean_score, row.pass_rate = fmean(scores), row.passed / len(counting[tag])


def _by_tag(trials: Sequence[Trial]) -> defaultdict[str, list[Trial]]:
    found = defaultdict(list)
    for trial in trials:
        for tag in set(trial.tags):
            found[tag].append(trial)
    return found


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
    if users := [trial.user_spend for trial in trials if trial.HasField("user_spend")]:
        summary.user_spend.CopyFrom(total(users))
    attempts = [attempt for trial in trials for attempt in trial.attempts]
    if attempts:
        summary.extender_spend.CopyFrom(extender_spend(attempts))
    parts: list[Trial | Attempt] = [*trials, *attempts]
    if tested := [part.tests for part in parts if part.tests.HasField("spend")]:
        summary.tester_spend.CopyFrom(total(report.spend for report in tested))
        summary.tester_calls = sum(report.model_calls for report in tested)
        summary.tester_calls_saved = sum(report.model_calls_saved for report in tested)


def count_outcomes(summary: Summary | AttemptSummary, ended: Sequence[Trial | Attempt]) -> None:
    outcomes = [each.outcome for each in ended]
    summary.passed = outcomes.count(OUTCOME_PASSED)
    summary.failed = outcomes.count(OUTCOME_FAILED)
    summary.unscored = outcomes.count(OUTCOME_UNSCORED)
    summary.counted_as_zero = sum(each.counts_as_zero for each in ended)


def _known(trials: Sequence[Trial], figure: str) -> list[float]:
    return [getattr(trial, figure) for trial in trials if trial.HasField(figure)]  # type: ignore[arg-type]
