"""Ranks agents over several runs, of one benchmark or more."""

import copy
import dataclasses
import functools
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from statistics import fmean

from proctor.display import one_line, plural
from proctor.errors import NotFound
from proctor.kinds import kind_named
from proctor.labels import COMMIT, DIRTY, version_name
from proctor.messages import state_name
from proctor.reporter.comparison import count_unscored
from proctor.reporter.notes import counted_as_zero_notes
from proctor.reporter.views import view_of
from proctor.stats import differences, intervals, pairing
from proctor.stats.counting import counts, with_attempts, with_zeros
from proctor.stats.differences import Contrast
from proctor.stats.samples import Observation, Sample, percentile
from proctor.v1.agent_pb2 import Agent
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
        if is_a_version(run.spec.benchmark, wanted)
        if run.spec.mode in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE)
    ]
    whole = [run for run in related if run.state == RUN_STATE_COMPLETED and not run.spec.tags]
    if not whole:
        raise NotFound(f"there is no completed run of all of '{one_line(wanted.name)}' to rank")
    sources = {run.id: run.source_run_id for run in newest_first}
    places = {run.id: place for place, run in enumerate(newest_first)}

    def age(run: Run) -> int:
        """A rescore of last month's run is not of the newest commit, nor of the newest version."""
        return places.get(_origin(run.id, sources), places[run.id])

    digests = [run.spec.benchmark.digest for run in sorted(whole, key=age)]
    digest = wanted.digest if wanted.digest in digests else digests[0]
    alike = [run for run in whole if run.spec.benchmark.digest == digest]
    # A retry or a rescore holds the trials of its source, which must not count twice.
    latest = {_origin(run.id, sources): run for run in reversed(alike)}
    by_age = sorted(latest.values(), key=age)
    current = [run for run, agents in _on_newest_commits(by_age) if agents]
    left_out = {
        "incomplete, or of some tags only": len(related) - len(whole),
        "of another version": len(whole) - len(alike),
        "retried or rescored since": len(alike) - len(latest),
        "of earlier commits, which `proctor trend` shows": len(latest) - len(current),
    }
    notes = [f"Left out: {plural(n, 'run')} {why}." for why, n in left_out.items() if n]
    if wanted.digest and wanted.digest != digest:
        notes.append(
            f"{wanted.name} has changed since its last run; this ranks that run's version."
        )
    return current, notes


def _on_newest_commits(newest_first: Sequence[Run]) -> Iterator[tuple[Run, list[Agent]]]:
    """Yields each run with those of its agents that no newer commit ran on the same benchmark.

    A commit can change what an agent does without changing its definition, as with a web agent.
    """
    newest: dict[tuple[bytes, str], tuple[str, str]] = {}
    for run in newest_first:
        version = run.spec.labels.get(COMMIT, ""), run.spec.labels.get(DIRTY, "")
        keys = ((agent, (_identity(agent), run.spec.benchmark.digest)) for agent in run.spec.agents)
        yield run, [agent for agent, key in keys if newest.setdefault(key, version) == version]


def is_a_version(stored: BenchmarkSource, wanted: BenchmarkSource) -> bool:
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
    board.notes.extend(_commit_notes(entries))
    ranked = {each.name: each for each in entries if each.scored_on == tops.keys()}
    can_pair = len(tops) > 1 or kind_named(reports[0].run.kind).has_cases_in(reports[0].trials)
    method = differences.paired if can_pair else differences.unpaired
    sample = functools.cache(lambda name, figure: ranked[name].sample(figure))

    def compare(one: str, other: str, figure: str) -> Contrast | None:
        first, second = ranked[one], ranked[other]
        sides = first.observations(figure, second), second.observations(figure, first)
        return differences.stratified(sides[0], sides[1], board.max_score) or method(
            sample(one, figure), sample(other, figure), board.max_score
        )

    standings = [entry.standing(board.max_score, entry.name in ranked) for entry in entries]
    for standing in (each for each in standings if each.agent in ranked):
        standing.rank = 1
        for other in (name for name in ranked if name != standing.agent):
            contrast = compare(standing.agent, other, "score")
            with_unscored = compare(standing.agent, other, "score_if_unscored_were_zero")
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
            has_cases = kind_named(self.runs[benchmark].kind).has_cases_in(trials)
            part = Sample.of(
                (trial.case_id if has_cases else position, getattr(trial, figure))
                for position, trial in enumerate(known)
            )
            for unit, value in part.values.items():
                whole.values[benchmark, unit] = value * self.factors[benchmark]
                whole.weights[benchmark, unit] = part.weights[unit] / len(known)
        return whole

    def observations(self, figure: str, rival: "_Entry | None" = None) -> list[Observation]:
        """Returns the attempts on all the benchmarks, or nothing unless the programs are fixed."""
        found = []
        for benchmark, trials in self.trials.items():
            own = self._observed(benchmark, figure)
            is_broken = all(
                t.fixed_program and t.outcome == OUTCOME_FAILED and not t.attempts for t in trials
            )
            if rival and is_broken:  # the attempts that the rival got would have earned nothing
                own = [each._replace(value=0) for each in rival._observed(benchmark, figure)]
            if not (total := sum(each.weight for each in own)):
                return []
            factor = self.factors[benchmark]
            found += [
                Observation((benchmark, unit), (benchmark, group), part, value * factor, w / total)
                for unit, group, part, value, w in own
            ]
        return found

    def _observed(self, benchmark: Hashable, figure: str) -> list[Observation]:
        trials = self.trials[benchmark]
        if not (trials and trials[0].fixed_program):
            return []
        taken = with_zeros(trials) if figure == "score" else trials
        return kind_named(self.runs[benchmark].kind).observations(taken, figure)

    def standing(self, top: float, has_score: bool) -> Standing:
        trials = self.all_trials
        latencies = sorted(
            t.latency_seconds for t in with_zeros(trials) if t.HasField("latency_seconds")
        )
        has_costs = trials and all(trial.HasField("cost_usd") for trial in trials)
        scores, worst = self.sample("score"), self.sample("score_if_unscored_were_zero")
        units = Sample.weighted(self.observations("score")) or scores
        return Standing(
            agent=self.name,
            mean_score=scores.mean if has_score else None,
            mean_score_interval=intervals.bounded(units, top) if has_score else None,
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
    current = _on_newest_commits([report.run for report in reports])
    for report, (run, agents) in zip(reports, current, strict=True):
        benchmark = run.spec.benchmark.digest
        if others := [agent.name for agent in run.spec.agents if agent not in agents]:
            board.notes.append(f"Left out: {', '.join(others)} in run {run.id}, of another commit.")
        for agent in agents:
            entry = entries.setdefault(_identity(agent), _Entry(agent.name))
            entry.run_ids.append(run.id)
            entry.factors[benchmark] = board.max_score / run.max_score
            entry.runs[benchmark] = run
            own = entry.trials.setdefault(benchmark, [])
            own += [trial for trial in report.trials if trial.agent == agent.name]
    uses = Counter(entry.name for entry in entries.values())
    for entry in entries.values():
        if uses[entry.name] > 1:
            entry.name += f" (as in run {entry.run_ids[0]})"
    return list(entries.values())


def _commit_notes(entries: Sequence[_Entry]) -> Iterator[str]:
    by_commits: dict[str, list[str]] = {}
    for entry in entries:
        names = dict.fromkeys(version_name(run.spec.labels) for run in entry.runs.values())
        by_commits.setdefault(" and ".join(filter(None, names)), []).append(entry.name)
    for commits, agents in by_commits.items():
        if commits:
            yield f"At commit {commits}: {', '.join(agents)}."


def _identity(agent: Agent) -> bytes:
    plain = copy.copy(agent)
    plain.control = False  # a program is the same wherever it was listed
    return plain.SerializeToString(deterministic=True)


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
