"""Follows agents' scores on one benchmark from run to run, and says where they fell."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence

from proctor.client.aio import AsyncClient
from proctor.display import one_line, plural
from proctor.errors import BadInput, NotFound
from proctor.labels import BRANCH, version_name
from proctor.messages import describe_score
from proctor.reporter.charts import COLOURS, Axis, Chart, Mark, Row
from proctor.reporter.documents import Document
from proctor.reporter.ranking import is_a_version
from proctor.reporter.reports import Reports
from proctor.reporter.tables import Formatter, Link, Table, known, signed, span
from proctor.reporter.views import view_of
from proctor.stats import pairing
from proctor.v1.comparison_pb2 import FINDING_BETTER, FINDING_WORSE, Comparison, Difference
from proctor.v1.history_pb2 import Trend, TrendPoint
from proctor.v1.reporter_pb2 import GetTrendRequest
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_RESCORE, RUN_STATE_COMPLETED, Run

_DEFAULT_RUNS, _MAX_RUNS = 30, 200
_MAX_FALLS = 3  # of one agent, in the findings


async def follow(
    request: GetTrendRequest, scheduler: AsyncClient, reports: Reports
) -> tuple[Trend, Formatter]:
    """Also returns how the benchmark's kind writes a score."""
    history, has_more = await _history(request, scheduler)
    runs = {run.id: run for _, run in history}
    newest, scores = history[-1][1], await reports.scores(list(runs))
    trend = Trend(benchmark=newest.spec.benchmark.name)
    trend.max_score, show = max(run.max_score for run in runs.values()), view_of(newest).score

    async def compared(before: TrendPoint, after: TrendPoint) -> Comparison:
        found = await reports.verdicts(runs[before.run_id], runs[after.run_id])
        pair = after.score.agent, after.score.agent
        same = (each for each in found.comparisons if (each.before_agent, each.after_agent) == pair)
        return next(same, Comparison())

    for origin, run in history:
        for score in scores[run.id].agents if run.id in scores else []:
            if score.HasField("mean_score") and request.filter.agent in ("", score.agent):
                trend.points.add(
                    run_id=run.id, time=origin.create_time, labels=run.spec.labels, score=score
                )
    for points in by_agent(trend).values():
        for before, after in itertools.pairwise(points):
            comparison = await compared(before, after)
            after.previous_run_id, after.regressed = before.run_id, comparison.regressed
            after.change.CopyFrom(comparison.score)
            after.differences.extend(pairing.differences(runs[before.run_id], runs[after.run_id]))
        overall = await compared(points[0], points[-1]) if points[2:] else Comparison()
        trend.findings.extend(_findings(points, overall.score, show))
    if has_more:
        trend.notes.append(f"These are the newest {len(runs)} runs. There are older ones.")
    if len(branches := {run.spec.labels.get(BRANCH, "") for run in runs.values()} - {""}) > 1:
        trend.notes.append(
            f"The runs are from {len(branches)} branches, so a change may be between branches. "
            f"To follow one, filter by a label such as {BRANCH}={min(branches)}."
        )
    return trend, show


async def _history(
    request: GetTrendRequest, scheduler: AsyncClient
) -> tuple[list[tuple[Run, Run]], bool]:
    """Returns each run after the first of its chain, oldest first, and whether there are more."""
    wanted, source = request.filter, request.source
    if not wanted.benchmark:
        raise BadInput("name a benchmark", field="filter.benchmark")
    if not 0 <= request.last <= _MAX_RUNS:
        raise BadInput(f"a trend can have 1 to {_MAX_RUNS} runs", field="last")
    wanted.state, has_more = RUN_STATE_COMPLETED, False
    chains: dict[str, tuple[Run, Run]] = {}
    async for run in scheduler.runs(wanted):
        is_namesake = source.path and not is_a_version(run.spec.benchmark, source)
        if is_namesake or run.spec.mode not in (RUN_MODE_EVALUATE, RUN_MODE_RESCORE):
            continue
        if any(run.kind != kept.kind for _, kept in chains.values()):
            continue
        origin = run
        with contextlib.suppress(NotFound):
            while origin.source_run_id:
                origin = await scheduler.get_run(origin.source_run_id)
        # A retry or a rescore stands in for its source.
        if (chain := origin.source_run_id or origin.id) not in chains:
            if has_more := len(chains) == (request.last or _DEFAULT_RUNS):
                break
            chains[chain] = origin, run
    if not chains:
        narrowed = " that fits the filters" if len(wanted.ListFields()) > 2 else ""
        raise NotFound(f"there is no completed run of '{one_line(wanted.benchmark)}'{narrowed}")
    return sorted(chains.values(), key=lambda pair: pair[0].create_time.ToNanoseconds()), has_more


def by_agent(trend: Trend) -> dict[str, list[TrendPoint]]:
    found: dict[str, list[TrendPoint]] = {}
    for point in trend.points:
        found.setdefault(point.score.agent, []).append(point)
    return found


def _findings(points: Sequence[TrendPoint], overall: Difference, show: Formatter) -> Iterator[str]:
    agent, steps = points[0].score.agent, list(itertools.pairwise(points))

    def fall(before: TrendPoint, after: TrendPoint) -> str:
        change, version = after.change, version_name(after.labels)
        where = f"in run {after.run_id}"
        if version:
            is_new = version != version_name(before.labels)
            where = f"at commit {version} ({where})" if is_new else f"{where}, on the same commit"
        cases = f", and {plural(after.regressed, 'case')} began to fail" if after.regressed else ""
        also = "".join(f" Between those runs, {each}." for each in after.differences)
        return f"from {show(change.before)} to {show(change.after)} {where}{cases}.{also}"

    falls = [step for step in reversed(steps) if step[1].change.finding == FINDING_WORSE]
    largest = min(steps, key=lambda step: step[1].change.difference, default=None)
    if falls:
        yield from (f"{agent} fell {fall(*step)}" for step in falls[:_MAX_FALLS])
    elif overall.finding == FINDING_WORSE:
        yield (
            f"{agent} fell from {show(overall.before)} to {show(overall.after)} over these runs, "
            "but no single step is significant."
        )
    elif largest and largest[1].change.difference < 0:
        yield f"{agent} may have fallen {fall(*largest)} The data cannot tell this from chance."
    elif not steps:
        yield f"{agent} has only one run, with {points[0].score.text}."
    elif not all(after.change.HasField("difference") for _, after in steps):
        yield f"{agent} is at {points[-1].score.text}. Some of its runs have no case in common."
    else:
        yield f"{agent} has not fallen, and is at {points[-1].score.text}."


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
