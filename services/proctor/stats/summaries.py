"""Summarizes trials. An unknown value is left unset, and is not treated as zero."""

import functools
import math
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from proctor.kinds.base import Kind
from proctor.models.spend import all_spent_on, extender_spend, total, total_usage
from proctor.stats import differences, intervals
from proctor.stats.counting import counted, mark_withheld, with_zeros
from proctor.stats.repeats import pass_at_k
from proctor.stats.samples import Sample, percentile, unit_of
from proctor.stats.sequences import Columns, batches, by_agent, known
from proctor.v1.model_pb2 import Usage
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Attempt,
    AttemptSummary,
    Summary,
    TagSummary,
    Trial,
)

_FIGURES = "score", "latency_seconds", "first_token_seconds"


def summarize(kind: Kind, agent: str, trials: Sequence[Trial], max_score: float) -> Summary:
    summary = Summary(agent=agent, trials=len(trials))
    mark_withheld(trials)
    scored = counted(trials)
    _add_totals(summary, trials, is_scored=bool(scored))
    columns = Columns(scored, _FIGURES, functools.partial(unit_of, kind))
    if scores := columns.values["score"]:
        parts = Sample.weighted(kind.observations(scored, "score"))
        interval = intervals.bounded(parts or Sample.of(columns.by_unit("score")), max_score)
        summary.MergeFrom(Summary(mean_score=fmean(scores), mean_score_interval=interval))
    if scored:
        _add_pass_rates(kind, summary, scored, columns)
        _add_latency(summary, scored, columns)
    kind.add_to_summary(summary, trials, max_score)
    return summary


def summarize_all(
    kind: Kind, agents: Iterable[str], trials: Sequence[Trial], control: str, max_score: float
) -> list[Summary]:
    """Returns one summary for each agent, in order. Gains are measured from the agent `control`."""
    own = by_agent(trials, agents)
    summaries = [summarize(kind, agent, own[agent], max_score) for agent in own]
    baseline = counted(own.get(control, []))
    for summary in summaries if baseline else []:
        gain = differences.of_scores(kind, baseline, counted(own[summary.agent]), max_score)
        if gain and summary.agent != control:
            summary.MergeFrom(Summary(gain=gain.difference, gain_interval=gain.interval))
    return summaries


def _add_pass_rates(
    kind: Kind, summary: Summary, scored: Sequence[Trial], columns: Columns
) -> None:
    passed = (outcome == OUTCOME_PASSED for outcome in columns.outcomes)
    passes = Sample.of(zip(columns.units, passed, strict=True))
    rate = summary.passed / len(scored)
    summary.MergeFrom(Summary(pass_rate=rate, pass_rate_interval=intervals.bounded(passes)))
    if kind.has_cases_in(scored) and len(passes) == len(scored):  # no case was repeated
        return
    summary.pass_at_k.extend(pass_at_k(scored))
    if summary.passed and summary.failed:
        tally = Counter((each.case_id, each.outcome) for each in scored if not each.counts_as_zero)
        for case in dict.fromkeys(case for case, _ in tally):
            if (wins := tally[case, OUTCOME_PASSED]) and (losses := tally[case, OUTCOME_FAILED]):
                summary.flaky_cases.add(case_id=case, passed=wins, failed=losses)


def _add_latency(summary: Summary, scored: Sequence[Trial], columns: Columns) -> None:
    if latencies := sorted(columns.values["latency_seconds"]):
        figures = Summary(
            mean_latency_seconds=fmean(latencies),
            mean_latency_interval=intervals.positive(Sample.of(columns.by_unit("latency_seconds"))),
            p50_latency_seconds=percentile(latencies, 0.5),
            p95_latency_seconds=percentile(latencies, 0.95),
        )
        summary.MergeFrom(figures)
    turns = [trial.turn_count for trial in scored if trial.HasField("latency_seconds")]
    if any(turns):
        summary.mean_turn_latency_seconds = math.fsum(latencies) / sum(n or 1 for n in turns)
    if first_tokens := columns.values["first_token_seconds"]:
        summary.mean_first_token_seconds = fmean(first_tokens)


def _add_totals(summary: Summary, trials: Sequence[Trial], is_scored: bool) -> None:
    """Adds the counts, the costs and the tags, in one pass."""
    worst, costs, abandoned, rechecks = (array("d") for _ in range(4))
    usage: Usage | None = Usage()
    tags: dict[str, _Tag] = defaultdict(_Tag)
    for batch in batches(trials):
        count_outcomes(summary, batch)
        worst.extend(known(batch, "score_if_unscored_were_zero"))
        costs.extend(known(batch, "cost_usd"))
        abandoned.extend(trial.abandoned_cost_usd for trial in batch)
        rechecks.extend(all_spent_on(each).known_cost_usd for t in batch for each in t.rechecks)
        summary.estimated |= any(trial.estimated for trial in batch)
        usage = total_usage([usage, *(t.usage if t.HasField("usage") else None for t in batch)])
        _add_other_spends(summary, batch)
        for trial in (trial for trial in batch if trial.tags):
            for tag in set(trial.tags):
                tags[tag].add(trial, is_scored)
    if worst:
        summary.mean_score_if_unscored_were_zero = fmean(worst)
    summary.known_cost_usd, summary.abandoned_cost_usd = math.fsum(costs), math.fsum(abandoned)
    summary.recheck_cost_usd = math.fsum(rechecks)
    if trials and len(costs) == len(trials):
        summary.cost_usd = summary.known_cost_usd
    if trials and usage:
        summary.usage.CopyFrom(usage)
    summary.tags.extend(tags[name].summary(name) for name in sorted(tags))


def _add_other_spends(summary: Summary, trials: Sequence[Trial]) -> None:
    """Adds to what the models in other roles than the agent's have spent."""
    attempts = [attempt for trial in trials for attempt in trial.attempts]
    parts: list[Trial | Attempt] = [*trials, *attempts]
    tested = [p.tests for p in parts if p.HasField("tests") and p.tests.HasField("spend")]
    summary.tester_calls += sum(report.model_calls for report in tested)
    summary.tester_calls_saved += sum(report.model_calls_saved for report in tested)
    by_role = {
        "judge_spend": [trial.judge_spend for trial in trials if trial.HasField("judge_spend")],
        "user_spend": [trial.user_spend for trial in trials if trial.HasField("user_spend")],
        "extender_spend": [extender_spend(attempts)] if attempts else [],
        "tester_spend": [report.spend for report in tested],
    }
    for role, spends in by_role.items():
        if spends:
            so_far = [getattr(summary, role)] if summary.HasField(role) else []  # type: ignore[arg-type]
            getattr(summary, role).CopyFrom(total([*so_far, *spends]))


class _Tag:
    """Adds up the trials that have one tag."""

    def __init__(self) -> None:
        self._outcomes: Counter[int] = Counter()
        self._scores, self._counted = array("d"), 0

    def add(self, trial: Trial, is_scored: bool) -> None:
        self._outcomes[trial.outcome] += 1
        for each in with_zeros([trial] if is_scored else []):
            self._counted += 1
            self._scores.extend(known([each], "score"))

    def summary(self, name: str) -> TagSummary:
        outcomes = self._outcomes
        row = TagSummary(tag=name, trials=outcomes.total(), unscored=outcomes[OUTCOME_UNSCORED])
        row.passed, row.failed = outcomes[OUTCOME_PASSED], outcomes[OUTCOME_FAILED]
        if self._scores:
            row.mean_score, row.pass_rate = fmean(self._scores), row.passed / self._counted
        return row


def count_outcomes(summary: Summary | AttemptSummary, ended: Sequence[Trial | Attempt]) -> None:
    outcomes = [each.outcome for each in ended]
    summary.passed += outcomes.count(OUTCOME_PASSED)
    summary.failed += outcomes.count(OUTCOME_FAILED)
    summary.unscored += outcomes.count(OUTCOME_UNSCORED)
    summary.counted_as_zero += sum(each.counts_as_zero for each in ended)
