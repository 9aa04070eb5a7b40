"""Ranks agents over several runs, of one benchmark or more."""

import dataclasses
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from statistics import fmean

from proctor.display import one_line, plural
from proctor.errors import NotFound
from proctor.kinds import kind_named
from proctor.kinds.base import Kind
from proctor.messages import state_name
from proctor.reporter.comparison import count_unscored
from proctor.reporter.notes import counted_as_zero_notes
from proctor.reporter.views import view_of
from proctor.stats import differences, intervals, pairing
from proctor.stats.counting import counts, with_attempts, with_zeros
from proctor.stats.samples import Sample, percentile, score_sample
from proctor.v1.comparison_pb2 import Leaderboard, Standing
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import (
    RUN_MODE_EVALUATE,
    RUN_MODE_RESCORE,
    RUN_STATE_COMPLETED,
    BenchmarkSource,
    Run,
)
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED, Trial


def choose_runs(
    newest_first: Sequence[Run], wanted: BenchmarkSource
) -> tuple[list[Run], list[str]]:
    """Returns the rankable runs of one version of a benchmark, and notes on the runs left out."""
    related = [
        run
        for run in newest_first
        if _is_a_version(run.spec.benchmark, wanted)
        if run.spec.mode in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE)
    ]
    whole = [run for run in related if run.state == RUN_STATE_COMPLETED and not run.spec.tags]
    if not whole:
        raise NotFound(f"there is no completed run of all of '{one_line(wanted.name)}' to rank")
    digests = [run.spec.benchmark.digest for run in whole]
    digest = wanted.digest if wanted.digest in digests else digests[0]
    alike = [run for run in whole if run.spec.benchmark.digest == digest]
    sources = {run.id: run.source_run_id for run in newest_first}
    # A retry or a rescore holds the trials of its source, which must not count twice.
    latest = {_origin(run.id, sources): run for run in reversed(alike)}
    left_out = {
        "incomplete, or of some tags only": len(related) - len(whole),
        "of another version": len(whole) - len(alike),
        "retried or rescored since": len(alike) - len(latest),
    }
    notes = [f"Left out: {plural(n, 'run')} {why}." for why, n in left_out.items() if n]
    if wanted.digest and wanted.digest != digest:
        notes.append(
            f"{wanted.name} has changed since its last run; this ranks that run's version."
        )
    return [run for run in alike if run in latest.values()], notes


def _is_a_version(stored: BenchmarkSource, wanted: BenchmarkSource) -> bool:
    if wanted.path:  # many suites are called cases.csv
        return wanted.digest == stored.digest or wanted.path == stored.path
    return stored.name == wanted.name or stored.digest == wanted.digest


def rank(reports: Sequence[Report]) -> Leaderboard:
    """Builds a leaderboard from `reports`, which must be ordered newest first."""
    tops = {report.run.spec.benchmark.digest: report.run.max_score for report in reports}
    names = {each.run.spec.benchmark.digest: each.run.spec.benchmark.name for each in reports}
    board = Leaderboard(benchmarks=names.values(), notes=_notes(reports))
    board.max_score = 1 if len(tops) > 1 else max(tops.values())
    entries = _entries(reports, board)
    for entry in entries:
        board.notes.extend(
            f"{entry.name}: {note}" for note in counted_as_zero_notes(entry.all_trials)
        )
        if missing := [name for digest, name in names.items() if digest not in entry.scored_on]:
            board.notes.append(
                f"{entry.name} has no rank: it has no score on {', '.join(missing)}."
            )
    ranked = {each.name: each.sample("score") for each in entries if each.scored_on == tops.keys()}
    zeroed = {each.name: each.sample("score_if_unscored_were_zero") for each in entries}
    can_pair = len(tops) > 1 or kind_named(reports[0].run.kind).has_cases_in(reports[0].trials)
    method = differences.paired if can_pair else differences.unpaired
    standings = [entry.standing(board.max_score, entry.name in ranked) for entry in entries]
    for standing in (each for each in standings if each.agent in ranked):
        standing.rank = 1
        for other in (name for name in ranked if name != standing.agent):
            contrast = method(ranked[standing.agent], ranked[other], board.max_score)
            with_unscored = method(zeroed[standing.agent], zeroed[other], board.max_score)
            if not differences.holds_either_way(contrast, with_unscored):
                standing.tied_with.append(other)
            elif contrast and contrast.sign > 0:
                standing.rank += 1
    standings.sort(key=lambda s: (not s.rank, s.rank, -s.mean_score_if_unscored_were_zero))
    board.standings.extend(standings)
    return board


@dataclasses.dataclass
class _Entry:
    """One agent's trials by benchmark, and the factor that scales each benchmark's scores."""

    name: str
    run_ids: list[str] = dataclasses.field(default_factory=list)
    trials: dict[Hashable, list[Trial]] = dataclasses.field(default_factory=dict)
    factors: dict[Hashable, float] = dataclasses.field(default_factory=dict)
    runs: dict[Hashable, Run] = dataclasses.field(default_factory=dict)  # one of each benchmark
    # For each benchmark on which all the programs are fixed, the most attempts that any has.
    attempts: dict[Hashable, int] = dataclasses.field(default_factory=dict)

    @property
    def all_trials(self) -> list[Trial]:
        return [trial for own in self.trials.values() for trial in own]

    @property
    def scored_on(self) -> set[Hashable]:
        if all(trial.outcome == OUTCOME_UNSCORED for trial in self.all_trials):
            return set()
        return {benchmark for benchmark, trials in self.trials.items() if any(map(counts, trials))}

    def sample(self, figure: str) -> Sample:
        """Returns a sample of `figure` in which each benchmark has the same weight."""
        whole = Sample({}, {})
        for benchmark, trials in self.trials.items():
            taken = with_zeros(trials) if figure == "score" else trials
            known = [trial for trial in taken if trial.HasField(figure)]  # type: ignore[arg-type]
            kind = kind_named(self.runs[benchmark].kind)
            has_cases = kind.has_cases_in(trials)
            part = Sample.of(
                (trial.case_id if has_cases else position, getattr(trial, figure))
                for position, trial in enumerate(known)
            )
            if known and (count := self.attempts.get(benchmark)):
                part = _by_attempts(kind, known, figure, count)
            for unit, value in part.values.items():
                whole.values[benchmark, unit] = value * self.factors[benchmark]
                whole.weights[benchmark, unit] = part.weights[unit] / len(known)
        return whole

    def standing(self, top: float, has_score: bool) -> Standing:
        trials = self.all_trials
        latencies = sorted(
            t.latency_seconds for t in with_zeros(trials) if t.HasField("latency_seconds")
        )
        has_costs = trials and all(trial.HasField("cost_usd") for trial in trials)
        scores, worst = self.sample("score"), self.sample("score_if_unscored_were_zero")
        return Standing(
            agent=self.name,
            mean_score=scores.mean if has_score else None,
            mean_score_interval=intervals.bounded(scores, top) if has_score else None,
            mean_score_if_unscored_were_zero=worst.mean if worst else None,
            trials=len(trials),
            unscored=count_unscored(trials),
            counted_as_zero=sum(each.counts_as_zero for each in with_attempts(trials)),
            p50_latency_seconds=percentile(latencies, 0.5) if latencies else None,
            mean_cost_usd=fmean(trial.cost_usd for trial in trials) if has_costs else None,
            run_ids=self.run_ids,
            failure=" and ".join(filter(None, self._hidden_failures())),
        )

    def _hidden_failures(self) -> Iterator[str]:
        for run in {run.kind: run for run in self.runs.values()}.values():
            alike = [key for key, other in self.runs.items() if other.kind == run.kind]
            yield view_of(run).hidden_failure([each for key in alike for each in self.trials[key]])


def _entries(reports: Sequence[Report], board: Leaderboard) -> list[_Entry]:
    """Groups trials by agent. An edited script or prompt makes a new agent, even under one name."""
    entries: dict[bytes, _Entry] = {}
    for report in reports:
        run, benchmark = report.run, report.run.spec.benchmark.digest
        for agent in run.spec.agents:
            entry = entries.setdefault(
                agent.SerializeToString(deterministic=True), _Entry(agent.name)
            )
            entry.run_ids.append(run.id)
            entry.factors[benchmark] = board.max_score / run.max_score
            entry.runs[benchmark] = run
            own = entry.trials.setdefault(benchmark, [])
            own += [trial for trial in report.trials if trial.agent == agent.name]
    for benchmark, run in {each.run.spec.benchmark.digest: each.run for each in reports}.items():
        sharing = [entry for entry in entries.values() if benchmark in entry.trials]
        sides = [entry.trials[benchmark] for entry in sharing]
        if all(trial.fixed_program for trials in sides for trial in trials):
            kind = kind_named(run.kind)
            most = max(len(Sample.weighted(kind.observations(each, "score"))) for each in sides)
            for entry in sharing:
                entry.attempts[benchmark] = most
    uses = Counter(entry.name for entry in entries.values())
    for entry in entries.values():
        if uses[entry.name] > 1:
            entry.name += f" (as in run {entry.run_ids[0]})"
    return list(entries.values())


def _by_attempts(kind: Kind, trials: Sequence[Trial], figure: str, count: int) -> Sample:
    """Names the units by their position, which pairs them with another program's."""
    if all(trial.outcome == OUTCOME_FAILED and not trial.attempts for trial in trials):
        # No attempt on a program that does not work could have earned anything.
        positions = range(count)
        return Sample(dict.fromkeys(positions, 0), dict.fromkeys(positions, len(trials) / count))
    sample = score_sample(kind, trials, figure)
    return Sample(dict(enumerate(sample.values.values())), dict(enumerate(sample.weights.values())))


def _notes(reports: Sequence[Report]) -> Iterator[str]:
    newest: dict[Hashable, Run] = {}
    for run in (report.run for report in reports):
        first = newest.setdefault(run.spec.benchmark.digest, run)
        for difference in pairing.differences(run, first):
            yield f"Between runs {run.id} and {first.id}, {difference}."
        if run.state != RUN_STATE_COMPLETED:
            yield f"Run {run.id} is {state_name(run)}."
    agents = [agent for report in reports for agent in report.run.spec.agents]
    if stored := dict.fromkeys(agent.name for agent in agents if agent.HasField("reference")):
        yield f"These are stored solutions, not live agents: {', '.join(stored)}."


def _origin(run_id: str, sources: Mapping[str, str]) -> str:
    while source := sources.get(run_id):
        run_id = source
    return run_id
