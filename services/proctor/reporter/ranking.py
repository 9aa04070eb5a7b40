"""Ranks agents over several runs, of one benchmark or more."""

import copy
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from statistics import fmean

from proctor.display import one_line, plural
from proctor.errors import NotFound
from proctor.labels import COMMIT, DIRTY, version_name
from proctor.messages import state_name
from proctor.reporter.chains import Chains
from proctor.reporter.figures import SCORE, WORST, Pool
from proctor.reporter.notes import Zero, describe_zeros
from proctor.reporter.tables import describe_failures
from proctor.stats import differences, intervals, pairing
from proctor.stats.differences import Contrast
from proctor.stats.samples import Observation, Sample, percentile
from proctor.v1.agent_pb2 import Agent
from proctor.v1.comparison_pb2 import Leaderboard, Standing
from proctor.v1.ranking_pb2 import HiddenFailures, RunFigures
from proctor.v1.run_pb2 import (
    RUN_MODE_EVALUATE,
    RUN_MODE_RESCORE,
    RUN_STATE_COMPLETED,
    BenchmarkSource,
    Run,
)


async def choose_runs(
    newest_first: Sequence[Run], wanted: BenchmarkSource, chains: Chains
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
    origins = {run.id: (await chains.first(run)).id for run in whole}
    places = {run.id: place for place, run in enumerate(newest_first)}

    def age(run: Run) -> int:
        """A rescore of last month's run is not of the newest commit, nor of the newest version."""
        return places.get(origins[run.id], places[run.id])

    digests = [run.spec.benchmark.digest for run in sorted(whole, key=age)]
    digest = wanted.digest if wanted.digest in digests else digests[0]
    alike = [run for run in whole if run.spec.benchmark.digest == digest]
    # A retry or a rescore holds the trials of its source, which must not count twice.
    latest = {origins[run.id]: run for run in reversed(alike)}
    by_age = sorted(latest.values(), key=age)
    same_tasks, on_tasks = pairing.of_one_selection(by_age)
    current = [run for run, agents in _on_newest_commits(same_tasks) if agents]
    left_out = {
        "incomplete, or of some tags only": len(related) - len(whole),
        "of another version": len(whole) - len(alike),
        "retried or rescored since": len(alike) - len(latest),
        "of earlier commits, which `proctor trend` shows": len(same_tasks) - len(current),
    }
    notes = [f"Left out: {plural(n, 'run')} {why}." for why, n in left_out.items() if n] + on_tasks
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
    identity = _identities(newest_first)
    for run in newest_first:
        version = run.spec.labels.get(COMMIT, ""), run.spec.labels.get(DIRTY, "")
        keys = ((agent, (identity(agent), run.spec.benchmark.digest)) for agent in run.spec.agents)
        yield run, [agent for agent, key in keys if newest.setdefault(key, version) == version]


def is_a_version(stored: BenchmarkSource, wanted: BenchmarkSource) -> bool:
    if wanted.path:  # many suites are called cases.csv
        return wanted.digest == stored.digest or wanted.path == stored.path
    return stored.name == wanted.name or stored.digest == wanted.digest


class Ranking:
    """Pools the figures of runs, which are added one at a time, and then ranks their agents.

    An edited script or prompt makes a new agent, even under one name.
    """

    def __init__(self, newest_first: Sequence[Run]) -> None:
        self._runs, self._identity = newest_first, _identities(newest_first)
        self._current = {run.id: agents for run, agents in _on_newest_commits(newest_first)}
        self._entries: dict[bytes, _Entry] = {}
        self._tops = {run.spec.benchmark.digest: run.max_score for run in newest_first}
        self._top = 1 if len(self._tops) > 1 else max(self._tops.values())
        self._can_pair = len(self._tops) > 1

    def add(self, run: Run, figures: RunFigures) -> None:
        """Takes the runs in their order."""
        if run.id == self._runs[0].id:
            self._can_pair |= figures.has_cases
        for agent in self._current[run.id]:
            entry = self._entries.setdefault(self._identity(agent), _Entry(agent.name, self._top))
            entry.run_ids.append(run.id)
            entry.pools[run.spec.benchmark.digest].add(run, figures.agents[agent.name])

    def leaderboard(self) -> Leaderboard:
        names = {run.spec.benchmark.digest: run.spec.benchmark.name for run in self._runs}
        board = Leaderboard(
            benchmarks=names.values(), max_score=self._top, notes=_notes(self._runs)
        )
        for run in self._runs:
            if others := [a.name for a in run.spec.agents if a not in self._current[run.id]]:
                board.notes.append(
                    f"Left out: {', '.join(others)} in run {run.id}, of another commit."
                )
        entries = list(self._entries.values())
        uses = Counter(entry.name for entry in entries)
        for entry in entries:
            if uses[entry.name] > 1:
                entry.name += f" (as in run {entry.run_ids[0]})"
            board.notes.extend(f"{entry.name}: {note}" for note in describe_zeros(entry.zeros))
            if missing := [name for digest, name in names.items() if digest not in entry.scored_on]:
                board.notes.append(
                    f"{entry.name} has no rank: it has no score on {', '.join(missing)}."
                )
        board.notes.extend(_commit_notes(entries))
        board.standings.extend(self._standings(entries))
        return board

    def _standings(self, entries: Sequence["_Entry"]) -> list[Standing]:
        ranked = {each.name: each for each in entries if each.scored_on == self._tops.keys()}
        method = differences.paired if self._can_pair else differences.unpaired

        def compare(one: str, other: str, figure: str) -> Contrast | None:
            first, second = ranked[one], ranked[other]
            sides = first.observations(figure, second), second.observations(figure, first)
            return differences.stratified(sides[0], sides[1], self._top) or method(
                first.samples[figure], second.samples[figure], self._top
            )

        standings = [entry.standing(entry.name in ranked) for entry in entries]
        for standing in (each for each in standings if each.agent in ranked):
            standing.rank = 1
            for other in (name for name in ranked if name != standing.agent):
                contrast = compare(standing.agent, other, SCORE)
                with_unscored = compare(standing.agent, other, WORST)
                if not differences.holds_either_way(contrast, with_unscored):
                    standing.tied_with.append(other)
                elif contrast and contrast.sign > 0:
                    standing.rank += 1
        standings.sort(key=lambda s: (not s.rank, s.rank, -s.mean_score_if_unscored_were_zero))
        return standings


class _Entry:
    """One agent's figures by benchmark. Each benchmark's scores are scaled to go up to `top`."""

    def __init__(self, name: str, top: float) -> None:
        self.name, self._top = name, top
        self.run_ids: list[str] = []
        self.pools: dict[str, Pool] = defaultdict(Pool)

    @property
    def scored_on(self) -> set[str]:
        if not any(pool.has_verdict for pool in self.pools.values()):
            return set()
        return {benchmark for benchmark, pool in self.pools.items() if pool.has_counted}

    @property
    def zeros(self) -> Counter[Zero]:
        return sum((pool.zeros for pool in self.pools.values()), Counter())

    @functools.cached_property
    def samples(self) -> dict[str, Sample]:
        return {figure: self._sample(figure) for figure in (SCORE, WORST)}

    def _sample(self, figure: str) -> Sample:
        """Returns a sample of `figure` in which each benchmark has the same weight."""
        values: dict[Hashable, float] = {}
        weights: dict[Hashable, float] = {}
        for benchmark, pool in self.pools.items():
            for unit, mean, share in pool.units(figure):
                key = benchmark, unit
                values[key], weights[key] = mean * (self._top / pool.run.max_score), share
        return Sample(values, weights)

    def observations(self, figure: str, rival: "_Entry | None" = None) -> list[Observation]:
        """Returns the attempts on all the benchmarks, or nothing unless the programs are fixed."""
        found = []
        for benchmark, pool in self.pools.items():
            own = pool.observations(figure)
            if rival and pool.is_broken:  # the rival's attempts would have earned nothing on it
                theirs = rival.pools[benchmark].observations(figure)
                own = [each._replace(value=0) for each in theirs]
            if not (total := sum(each.weight for each in own)):
                return []
            factor = self._top / pool.run.max_score
            found += [
                Observation((benchmark, unit), (benchmark, group), part, value * factor, w / total)
                for unit, group, part, value, w in own
            ]
        return found

    def standing(self, has_score: bool) -> Standing:
        pools = self.pools.values()
        trials = sum(pool.trials for pool in pools)
        latencies = sorted(each for pool in pools for each in pool.latencies)
        has_costs = trials and sum(len(pool.costs) for pool in pools) == trials
        scores, worst = self.samples[SCORE], self.samples[WORST]
        units = Sample.weighted(self.observations(SCORE)) or scores
        return Standing(
            agent=self.name,
            mean_score=scores.mean if has_score else None,
            mean_score_interval=intervals.bounded(units, self._top) if has_score else None,
            mean_score_if_unscored_were_zero=worst.mean if worst else None,
            trials=trials,
            unscored=sum(pool.unscored for pool in pools),
            counted_as_zero=self.zeros.total(),
            p50_latency_seconds=percentile(latencies, 0.5) if latencies else None,
            mean_cost_usd=fmean(each for pool in pools for each in pool.costs)
            if has_costs
            else None,
            run_ids=self.run_ids,
            failure=" and ".join(filter(None, self._hidden_failures())),
        )

    def _hidden_failures(self) -> Iterator[str]:
        for kind in dict.fromkeys(pool.run.kind for pool in self.pools.values()):
            alike = [pool for pool in self.pools.values() if pool.run.kind == kind]
            failures = HiddenFailures(
                trials=sum(pool.failed for pool in alike),
                unmet=(name for pool in alike for name in pool.unmet),
            )
            yield describe_failures(failures, sum(pool.trials for pool in alike))


def _commit_notes(entries: Sequence[_Entry]) -> Iterator[str]:
    by_commits: dict[str, list[str]] = {}
    for entry in entries:
        names = dict.fromkeys(version_name(pool.run.spec.labels) for pool in entry.pools.values())
        by_commits.setdefault(" and ".join(filter(None, names)), []).append(entry.name)
    for commits, agents in by_commits.items():
        if commits:
            yield f"At commit {commits}: {', '.join(agents)}."


def _identities(runs: Sequence[Run]) -> Callable[[Agent], bytes]:
    """Returns a function whose value is equal for the same agent in any of the runs."""

    def shown(agent: Agent) -> bytes:
        plain = copy.copy(agent)
        plain.control = False  # a program is the same wherever it was listed
        plain.ClearField("settings_fingerprint")
        return plain.SerializeToString(deterministic=True)

    known: dict[bytes, set[str]] = defaultdict(set)
    for agent in (each for run in runs for each in run.spec.agents if each.settings_fingerprint):
        known[shown(agent)].add(agent.settings_fingerprint)

    def identity(agent: Agent) -> bytes:
        # Older runs have no fingerprints, which matters only if the newer ones differ.
        is_ambiguous = len(known[visible := shown(agent)]) > 1
        return visible + (agent.settings_fingerprint.encode() if is_ambiguous else b"")

    return identity


def _notes(runs: Sequence[Run]) -> Iterator[str]:
    newest: dict[Hashable, Run] = {}
    for run in runs:
        first = newest.setdefault(run.spec.benchmark.digest, run)
        if run is first and (
            run.spec.tasks or run.spec.skipped_tasks or run.spec.unsupported_tasks
        ):
            yield f"Only some of the tasks of {run.spec.benchmark.name} were run."
        for difference in pairing.differences(run, first):
            yield f"Between runs {run.id} and {first.id}, {difference}."
        if run.state != RUN_STATE_COMPLETED:
            yield f"Run {run.id} is {state_name(run)}."
    agents = [agent for run in runs for agent in run.spec.agents]
    if stored := dict.fromkeys(agent.name for agent in agents if agent.HasField("reference")):
        yield f"These are stored solutions, not live agents: {', '.join(stored)}."
