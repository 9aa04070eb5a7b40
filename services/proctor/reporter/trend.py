"""Follows agents' scores on one benchmark from run to run, and says where they fell."""

import itertools
import math
from collections.abc import Awaitable, Callable, Sequence

from proctor.client.aio import AsyncClient
from proctor.display import one_line, plural
from proctor.errors import BadInput, NotFound
from proctor.labels import BRANCH, COMMIT, DIRTY, version_name
from proctor.messages import describe_score
from proctor.reporter.chains import Chains
from proctor.reporter.charts import COLOURS, Axis, Chart, Mark, Row
from proctor.reporter.documents import Document
from proctor.reporter.ranking import is_a_version
from proctor.reporter.reports import Reports
from proctor.reporter.tables import Formatter, Link, Table, known, signed, span
from proctor.reporter.views import view_of
from proctor.stats import pairing
from proctor.v1.comparison_pb2 import FINDING_BETTER, FINDING_WORSE, Comparison, Difference
from proctor.v1.history_pb2 import RunFilter, Trend, TrendPoint
from proctor.v1.reporter_pb2 import GetTrendRequest
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_RESCORE, RUN_STATE_COMPLETED, Run

_DEFAULT_RUNS, _MAX_RUNS = 30, 200
_MAX_FALLS = 3  # of one agent, in the findings
History = list[tuple[Run, Run]]
Comparer = Callable[[TrendPoint, TrendPoint], Awaitable[Comparison]]


async def follow(
    request: GetTrendRequest, scheduler: AsyncClient, reports: Reports
) -> tuple[Trend, Formatter]:
    """Also returns how the benchmark's kind writes a score."""
    history, notes = await _history(request, scheduler)
    history, left_out = _of_one_selection(history)
    notes += left_out
    runs = {run.id: run for _, run in history}
    newest, scores = history[-1][1], await reports.scores(list(runs))
    trend = Trend(benchmark=newest.spec.benchmark.name, notes=notes)
    trend.max_score, show = max(run.max_score for run in runs.values()), view_of(newest).score

    async def compared(before: TrendPoint, after: TrendPoint) -> Comparison:
        old, new, agent = runs[before.run_id], runs[after.run_id], after.score.agent
        if old.max_score != new.max_score:  # a new scale is no change in the agent
            return Comparison()
        # All agents at once, so that the trials are read only once.
        earlier = {each.name for each in old.spec.agents}
        pairs = [(each.name, each.name) for each in new.spec.agents if each.name in earlier]
        found = await reports.verdicts(old, new, pairs)
        return next(each for each in found.comparisons if each.after_agent == agent)

    for origin, run in history:
        if run.id not in scores:
            trend.notes.append(f"Left out: run {run.id}, which cannot be read.")
        for score in scores[run.id].agents if run.id in scores else []:
            if request.filter.agent not in ("", score.agent):
                continue
            if score.HasField("mean_score"):
                trend.points.add(
                    run_id=run.id, time=origin.create_time, labels=run.spec.labels, score=score
                )
            else:
                trend.notes.append(f"Left out: {score.agent} in run {run.id}, with no score.")
        if origin.source_run_id:
            trend.notes.append(
                f"Run {run.id} may be placed too late: it is a retry or a rescore of a deleted run."
            )
    for points in by_agent(trend).values():
        for before, after in itertools.pairwise(points):
            comparison = await compared(before, after)
            after.previous_run_id, after.regressed = before.run_id, comparison.regressed
            after.change.CopyFrom(comparison.score)
            after.differences.extend(pairing.differences(runs[before.run_id], runs[after.run_id]))
        trend.findings.extend(await _findings(points, compared, show))
    if len(branches := {run.spec.labels.get(BRANCH, "") for run in runs.values()} - {""}) > 1:
        trend.notes.append(
            f"The runs are from {len(branches)} branches, so a change may be between branches. "
            f"To follow one, filter by a label such as {BRANCH}={min(branches)}."
        )
    return trend, show


async def _history(request: GetTrendRequest, scheduler: AsyncClient) -> tuple[History, list[str]]:
    """Returns each run after the first of its chain, oldest first, and notes on those left out.

    A retry or a rescore stands in for its source, and so has the time of that first run.
    """
    asked, source, last = request.filter, request.source, request.last or _DEFAULT_RUNS
    if not asked.benchmark:
        raise BadInput("name a benchmark", field="filter.benchmark")
    if not 0 < last <= _MAX_RUNS:
        raise BadInput(f"a trend can have 1 to {_MAX_RUNS} runs", field="last")
    since = asked.since.seconds * 10**9 + asked.since.nanos
    until = asked.until.seconds * 10**9 + asked.until.nanos if asked.HasField("until") else math.inf
    wanted = RunFilter()
    wanted.CopyFrom(asked)
    wanted.state = RUN_STATE_COMPLETED
    wanted.ClearField("until")  # a rescore may come after it
    chains: dict[str, tuple[Run, Run]] = {}
    namesakes, origins = 0, Chains(scheduler)
    async for run in scheduler.runs(wanted):
        if sum(_time(origin) > _time(run) for origin, _ in chains.values()) > last:
            break
        if run.spec.mode not in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE):
            continue
        is_namesake = source.path and not is_a_version(run.spec.benchmark, source)
        if is_namesake or any(run.kind != kept.kind for _, kept in chains.values()):
            namesakes += 1
            continue
        origin = await origins.first(run)
        if since <= _time(origin) < until:
            chains.setdefault(origin.id, (origin, run))
    name = one_line(asked.benchmark)
    others = f"{plural(namesakes, 'run')} of another file, folder or kind that is named '{name}'"
    if not chains:
        narrowed = " that fits the filters" if len(asked.ListFields()) > 1 else ""
        hint = f", except for {others}" if namesakes else "; `proctor runs` lists the runs"
        raise NotFound(f"there is no completed run of '{name}'{narrowed}{hint}")
    notes = [f"Left out: {others}."] if namesakes else []
    if len(chains) > last:
        notes.append(f"This shows the newest {plural(last, 'run')}. There are older ones.")
    return sorted(chains.values(), key=lambda pair: _time(pair[0]))[-last:], notes


def _of_one_selection(history: History) -> tuple[History, list[str]]:
    """A smoke test between two whole runs would hide a fall from one to the other."""
    runs, notes = pairing.of_one_selection([run for _, run in reversed(history)])
    ids = {run.id for run in runs}
    kept = [(first, run) for first, run in history if run.id in ids]
    if len(paths := {run.spec.benchmark.path for _, run in kept} - {""}) > 1:
        notes.append(
            f"The runs are of {len(paths)} files or folders of this name. If they are not copies "
            "of one benchmark, choose one by its path."
        )
    return kept, notes


def _time(run: Run) -> int:
    return run.create_time.ToNanoseconds()


def by_agent(trend: Trend) -> dict[str, list[TrendPoint]]:
    found: dict[str, list[TrendPoint]] = {}
    for point in trend.points:
        found.setdefault(point.score.agent, []).append(point)
    return found


async def _findings(points: Sequence[TrendPoint], compared: Comparer, show: Formatter) -> list[str]:
    latest, steps = points[-1], list(itertools.pairwise(points))
    agent, now = latest.score.agent, describe_score(latest.score)
    if not steps:
        return [f"{agent} has only one run, with {now}."]

    def figures(before: TrendPoint, after: TrendPoint, change: Difference) -> str:
        shown = show(change.before), show(change.after)
        is_whole = shown == (before.score.text, after.score.text)
        return f"from {shown[0]} to {shown[1]}{'' if is_whole else ' on the shared cases'}"

    def fall(before: TrendPoint, after: TrendPoint) -> str:
        cases = f", and {plural(after.regressed, 'case')} began to fail" if after.regressed else ""
        also = "".join(f" Between those runs, {each}." for each in after.differences)
        return f"{figures(before, after, after.change)} {_where(before, after)}{cases}.{also}"

    def since(point: TrendPoint) -> str:
        return "" if point is latest else f" It is now at {now}."

    if falls := [step for step in reversed(steps) if step[1].change.finding == FINDING_WORSE]:
        found = [f"{agent} fell {fall(*step)}" for step in falls[:_MAX_FALLS]]
        found[0] += since(falls[0][1])
        if earlier := len(falls) - len(found):
            found.append(f"{agent} has {plural(earlier, 'earlier fall')} in the table.")
        return found
    # The best of many runs is partly luck, so a fall from there is less certain.
    best = max(points, key=lambda point: point.score.mean_score)
    for start, verb in (points[0], "fell"), (best, "may have fallen"):
        if start is latest or start is points[-2]:
            continue
        if (change := (await compared(start, latest)).score).finding == FINDING_WORSE:
            return [
                f"{agent} {verb} {figures(start, latest, change)} since run {start.run_id}, but "
                "no single step is significant."
            ]
    largest = min(steps, key=lambda step: step[1].change.difference)
    if largest[1].change.difference < 0:
        doubt = "The data cannot tell this from chance."
        return [f"{agent} may have fallen {fall(*largest)} {doubt}{since(largest[1])}"]
    if not all(after.change.HasField("difference") for _, after in steps):
        return [f"{agent} is at {now}. Some of its runs share no case or no scale."]
    is_lower = any(after.score.mean_score < before.score.mean_score for before, after in steps)
    return [f"{agent} has not fallen{' on the shared cases' * is_lower}, and is at {now}."]


def _where(before: TrendPoint, after: TrendPoint) -> str:
    old, new, run = before.labels, after.labels, f"in run {after.run_id}"
    if not (version := version_name(new)):
        return run
    if old.get(COMMIT) != new[COMMIT]:
        return f"at commit {version} ({run})"
    if old.get(DIRTY) != new.get(DIRTY):
        return f"{run}, on the same commit but with different uncommitted changes"
    return f"{run}, on the same commit"


def document(trend: Trend, show: Formatter) -> Document:
    words = {FINDING_WORSE: "fell", FINDING_BETTER: "rose"}
    rows = [
        [
            point.time.ToDatetime().strftime("%Y-%m-%d %H:%M"),
            Link(point.run_id, f"/runs/{point.run_id}"),
            version_name(point.labels),
            point.labels.get(BRANCH, ""),
            point.score.agent,
            describe_score(point.score),
            span(point.score, "mean_score_interval", show),
            Link(known(point.change, "difference", signed(show)), _comparison(point)),
            words.get(point.change.finding, "") + (" (other setup)" if point.differences else ""),
        ]
        for point in reversed(trend.points)
    ]
    figures = ["Score", "95% interval", "Change"]
    columns = ["Time (UTC)", "Run", "Commit", "Branch", "Agent", *figures, "Finding"]
    notes = list(trend.notes)
    if any(point.differences for point in trend.points):
        notes.append(
            'With "other setup", the benchmark or how it was scored differs from the run before. '
            "A change is over the cases that both runs have."
        )
    if any(version_name(point.labels).endswith("+") for point in trend.points):
        notes.append("A + after a commit marks uncommitted changes.")
    answers = list(trend.findings) or ["No run has a score."]
    table = Table("Runs", columns, rows, set(figures)).without_empty_columns()
    return Document(f"Trend of {trend.benchmark}", answers, notes, [table] if rows else [])


def chart(trend: Trend, show: Formatter) -> Chart:
    firsts = {point.run_id: point for point in trend.points}
    places = {run_id: 100 * (n + 0.5) / len(firsts) for n, run_id in enumerate(firsts)}
    scores, rows = Axis(trend.max_score or 1, show, steps=5), []

    def name(point: TrendPoint) -> str:
        return version_name(point.labels) or point.run_id[:6]

    def mark(point: TrendPoint) -> Mark:
        score, has_fallen = point.score, point.change.finding == FINDING_WORSE
        interval = score.mean_score_interval
        return Mark(
            round(places[point.run_id], 2),
            f"{describe_score(score)} at {name(point)}",
            "fell" if has_fallen else "",
            y=scores.at(score.mean_score),
            y_span=(scores.at(interval.low), scores.at(interval.high)) if interval.high else None,
            label=name(point) if has_fallen else "",
            link=_comparison(point) if has_fallen else f"/runs/{point.run_id}",
        )

    for number, (agent, points) in enumerate(by_agent(trend).items()):
        figure = f"now {points[-1].score.text}"
        rows.append(Row(agent, number % COLOURS, figure, list(map(mark, points))))
    every = -(-len(firsts) // 4) or 1  # more names would not fit on a phone
    ticks = [(places[run_id], name(point)) for run_id, point in firsts.items()][::-every]
    caption = "A dot for each run, with its 95% interval. A red ring marks a significant fall."
    return Chart("Score by commit", caption, Axis(100, str, own_ticks=ticks), rows, scores, True)


def _comparison(point: TrendPoint) -> str:
    return point.previous_run_id and f"/runs/{point.run_id}/compare?with={point.previous_run_id}"
