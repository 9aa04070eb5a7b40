"""Lays out the HTML report's charts. Positions are percentages of the plot."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from proctor.messages import dollars
from proctor.reporter.tables import Formatter, ranked, seconds, span, stored_agents
from proctor.v1.comparison_pb2 import Leaderboard, Standing
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import Summary

COLOURS = 6


@dataclass(frozen=True)
class Axis:
    top: float
    show: Formatter
    steps: int = 4
    own_ticks: Sequence[tuple[float, str]] = ()

    @classmethod
    def up_to(cls, largest: float, show: Formatter) -> "Axis":
        """Returns an axis from zero to at least `largest`, with ticks at round numbers."""
        rough = (largest or 1) / 4
        power = 10 ** math.floor(math.log10(rough))
        step = next(n * power for n in (1, 2, 5, 10) if n * power >= rough)
        steps = math.ceil((largest or 1) / step)
        return cls(step * steps, show, steps)

    def at(self, value: float) -> float:
        return round(100 * value / self.top, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = (self.top * step / self.steps for step in range(self.steps + 1))
        return list(self.own_ticks) or [(self.at(value), self.show(value)) for value in values]


@dataclass(frozen=True)
class Mark:
    x: float
    title: str
    style: str = ""
    y: float = 50
    y_span: tuple[float, float] | None = None
    label: str = ""  # drawn beside it
    link: str = ""


@dataclass(frozen=True)
class Row:
    label: str
    colour: int
    figure: str
    marks: list[Mark]
    span: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    """A chart with a row per agent. If it has a `y_axis`, the rows share one scatter plot."""

    title: str
    caption: str
    axis: Axis
    rows: list[Row]
    y_axis: Axis | None = None
    joined: bool = False  # a line runs through each row's marks

    @property
    def says_something(self) -> bool:
        """A single dot is only a number, which the tables have."""
        points = {(row.label, mark.x, mark.y) for row in self.rows for mark in row.marks}
        return len(points) > 1 or any(row.span and row.span[0] < row.span[1] for row in self.rows)


def charts(report: Report, show_score: Formatter) -> list[Chart]:
    """Returns the charts that every benchmark kind has."""
    agents, scores = scored_agents(report), Axis(report.run.max_score or 1, show_score, steps=5)
    live = [pair for pair in agents if pair[0].agent not in stored_agents(report)]
    return [_scores(agents, scores), _against_cost(agents, scores), _latency(live)]


def of_standings(board: Leaderboard, show: Formatter) -> Chart:
    scored = [each for each in board.standings if each.HasField("mean_score")]
    agents = [(each, number % COLOURS) for number, each in enumerate(scored)]
    return _scores(agents, Axis(board.max_score or 1, show, steps=5))


def scored_agents(report: Report) -> list[tuple[Summary, int]]:
    """Returns the summary and the colour of each agent that has a score, best first."""
    colours = {summary.agent: n % COLOURS for n, summary in enumerate(report.summaries)}
    return [(each, colours[each.agent]) for each in ranked(report) if each.HasField("mean_score")]


def _scores(agents: Sequence[tuple[Summary | Standing, int]], axis: Axis) -> Chart:
    rows = []
    for each, colour in agents:
        interval, mean = each.mean_score_interval, axis.show(each.mean_score)
        ends = axis.at(interval.low), axis.at(interval.high)
        marks = [Mark(axis.at(each.mean_score), mean)]
        if (worst := each.mean_score_if_unscored_were_zero) < each.mean_score - 1e-9:
            marks.append(Mark(axis.at(worst), f"{axis.show(worst)} with UNSCORED as 0", "hollow"))
        words = f"{mean} ({span(each, 'mean_score_interval', axis.show)})"
        rows.append(Row(each.agent, colour, words, marks, ends if interval.high else None))
    caption = "The mean, and its 95% interval."
    if any(row.marks[1:] for row in rows):
        caption += " A ring counts UNSCORED as 0."
    return Chart("Score", caption, axis, rows)


def _against_cost(agents: Sequence[tuple[Summary, int]], scores: Axis) -> Chart:
    costs = {s.agent: s.cost_usd / s.trials for s, _ in agents if s.HasField("cost_usd")}
    axis = Axis.up_to(
        max(costs.values(), default=0), lambda cost: f"${cost:f}".rstrip("0").rstrip(".")
    )
    rows = []
    for each, colour in agents if any(costs.values()) else []:
        if (cost := costs.get(each.agent)) is None:
            rows.append(Row(each.agent, colour, "cost unknown", []))
        else:
            words = f"{scores.show(each.mean_score)} at {dollars(cost)}"
            mark = Mark(axis.at(cost), words, y=scores.at(each.mean_score))
            rows.append(Row(each.agent, colour, words, [mark]))
    caption = "The agent's own cost per trial. Up and to the left is better."
    return Chart("Score against cost", caption, axis, rows, y_axis=scores)


def _latency(agents: Sequence[tuple[Summary, int]]) -> Chart:
    timed = [pair for pair in agents if pair[0].HasField("p50_latency_seconds")]
    slowest = max((each.p95_latency_seconds for each, _ in timed), default=0)
    axis, rows = Axis.up_to(slowest, lambda latency: f"{latency:g} s"), []
    for each, colour in timed:
        p50, p95 = each.p50_latency_seconds, each.p95_latency_seconds
        marks = [Mark(axis.at(p95), f"p95 {seconds(p95)}", "hollow")]
        marks.append(Mark(axis.at(p50), f"p50 {seconds(p50)}"))
        words = f"p50 {seconds(p50)}, p95 {seconds(p95)}"
        rows.append(Row(each.agent, colour, words, marks, (axis.at(p50), axis.at(p95))))
    return Chart("Latency", "A dot for the median, and a ring for the 95th percentile.", axis, rows)
