"""Takes from a run's trials what a leaderboard needs, and pools that over runs."""

import functools
from array import array
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from proctor.kinds import kind_named
from proctor.reporter.comparison import count_unscored
from proctor.reporter.notes import Zero, count_zeros
from proctor.reporter.views import view_of
from proctor.stats.counting import counts, with_zeros
from proctor.stats.samples import Observation
from proctor.stats.sequences import Packed, batches, by_agent, known
from proctor.v1.ranking_pb2 import AgentFigures, CaseScores, RunFigures
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import Run
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED, Trial

SCORE, WORST = "score", "score_if_unscored_were_zero"


def figures_of(report: Report) -> RunFigures:
    run = report.run
    found = RunFigures(has_cases=kind_named(run.kind).has_cases_in(report.trials))
    for agent, trials in by_agent(report.trials, (each.name for each in run.spec.agents)).items():
        _fill(found.agents[agent], run, trials)
    return found


def _fill(own: AgentFigures, run: Run, trials: Sequence[Trial]) -> None:
    kind = kind_named(run.kind)
    own.trials, own.has_cases = len(trials), kind.has_cases_in(trials)
    own.has_verdict = any(trial.outcome != OUTCOME_UNSCORED for trial in trials)
    own.has_counted = any(map(counts, trials))
    for batch in batches(trials):
        counted = list(with_zeros(batch))
        own.unscored += count_unscored(batch)
        for zero, count in count_zeros(batch).items():
            own.zeros.add(cause=zero.cause, is_attempt=zero.is_attempt, count=count)
        _add_scores(own.scores, counted, SCORE)
        _add_scores(own.scores_if_unscored_were_zero, batch, WORST)
        own.latency_seconds.extend(known(counted, "latency_seconds"))
        own.cost_usd.extend(known(batch, "cost_usd"))
        own.sampled_trials.extend(kind.for_observations(batch))
    own.failures.CopyFrom(view_of(run).hidden_failures(trials))


def _add_scores(scores: CaseScores, trials: Sequence[Trial], figure: str) -> None:
    having = [trial for trial in trials if trial.HasField(figure)]  # type: ignore[arg-type]
    scores.case_ids.extend([trial.case_id for trial in having])
    scores.values.extend([getattr(trial, figure) for trial in having])


class Pool:
    """One agent's figures on one benchmark, from all its runs: four numbers for a trial."""

    def __init__(self) -> None:
        self.run = Run()  # the last that was added
        self.trials = self.unscored = 0
        self.has_verdict = self.has_counted = self._has_cases = False
        self.zeros: Counter[Zero] = Counter()
        self.latencies, self.costs = array("d"), array("d")
        self.failed, self.unmet = 0, dict[str, None]()
        self._scores = {SCORE: _Scores(), WORST: _Scores()}
        self._sampled = Packed()
        self.observations = functools.cache(self._observations)

    def add(self, run: Run, more: AgentFigures) -> None:
        self.run = run
        self.trials += more.trials
        self.unscored += more.unscored
        self.has_verdict |= more.has_verdict
        self.has_counted |= more.has_counted
        self._has_cases |= more.has_cases
        for zero in more.zeros:
            self.zeros[Zero(zero.cause, zero.is_attempt)] += zero.count
        self.latencies.extend(more.latency_seconds)
        self.costs.extend(more.cost_usd)
        self.failed += more.failures.trials
        self.unmet |= dict.fromkeys(more.failures.unmet)
        self._scores[SCORE].add(more.scores)
        self._scores[WORST].add(more.scores_if_unscored_were_zero)
        for trial in more.sampled_trials:
            self._sampled.append(trial)

    def units(self, figure: str) -> Iterable[tuple[Hashable, float, float]]:
        """Yields each unit with its mean and its share. A unit is a case, or else a trial."""
        scores = self._scores[figure]
        total = len(scores.values)
        if not self._has_cases:
            return ((at, value, 1 / total) for at, value in enumerate(scores.values))
        return ((case, scores.sums[case] / n, n / total) for case, n in scores.counts.items())

    @property
    def is_broken(self) -> bool:
        """Whether this is a fixed program that failed before any attempt was made on it."""
        return len(self._sampled) == self.trials and all(
            t.fixed_program and t.outcome == OUTCOME_FAILED and not t.attempts
            for t in self._sampled
        )

    def _observations(self, figure: str) -> list[Observation]:
        trials = self._sampled
        if not (trials and trials[0].fixed_program):
            return []
        taken = with_zeros(trials) if figure == SCORE else trials
        return kind_named(self.run.kind).observations(list(taken), figure)


class _Scores:
    def __init__(self) -> None:
        self.values = array("d")
        self.sums: dict[str, float] = {}
        self.counts: Counter[str] = Counter()

    def add(self, more: CaseScores) -> None:
        cases, values, sums = list(more.case_ids), list(more.values), self.sums
        self.values.extend(values)
        self.counts.update(cases)
        for case, value in zip(cases, values, strict=True):
            sums[case] = sums.get(case, 0.0) + value
