"""The content of a run's report, a comparison and a leaderboard, independent of the format."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from proctor.messages import dollars, figure, finding_name, outcome_name, percent
from proctor.reporter import breakdowns, tables
from proctor.reporter.flips import describe_flips
from proctor.reporter.tables import (
    UNKNOWN,
    Formatter,
    Table,
    has_intervals,
    known,
    ranked,
    seconds,
    signed,
    span,
    with_unscored_as_zero,
)
from proctor.reporter.views import view_of
from proctor.v1.comparison_pb2 import Comparison, Leaderboard
from proctor.v1.reporter_pb2 import CompareRunsResponse, Report
from proctor.v1.run_pb2 import Run

Block = list[str]  # a heading, then lines that are indented by their depth


@dataclass(frozen=True)
class Document:
    title: str
    answers: list[str]  # the first is the headline
    notes: list[str]
    tables: list[Table]  # from the most detailed to the most important
    problems: list[tuple[str, str, str]] = field(default_factory=list)
    flips: list[Block] = field(default_factory=list)
    # Makes the blocks as they are read, since a large run's would not fit in memory together.
    cases: Callable[[], Iterable[Block]] = list


def of_run(report: Report) -> Document:
    view, gate = view_of(report.run), report.gate
    answers, found = view.answers(report), view.tables(report)
    has_baseline = report.HasField("gate") and not report.run.spec.extension.fail_if_worse
    if report.HasField("gate") and not has_baseline:
        answers += [f"The gate is {outcome_name(gate.outcome)}.", *gate.reasons]
    elif has_baseline:
        verdict = f"Against the baseline, run {gate.baseline_run_id}, the gate is "
        rest = [each.conclusion for each in gate.comparisons if each.conclusion not in gate.reasons]
        answers = [f"{verdict}{outcome_name(gate.outcome)}.", *gate.reasons, *rest, *answers]
        found.append(_differences("Against the baseline", gate.comparisons, view.score))
    more = _intervals(report, view.score), breakdowns.by_tries(report)
    for table in *more, breakdowns.by_tag(report, view.score):
        if table.rows and view.shows_statistics:
            found.insert(len(found) - 1 - has_baseline, table)
    return Document(
        tables.title(report),
        answers,
        list(report.notes),
        found,
        problems=list(view.problems(report)),
        flips=describe_flips(gate.comparisons if has_baseline else []),
        cases=lambda: view.cases(report),
    )


def of_comparison(found: CompareRunsResponse, after: Run) -> Document:
    runs = dict.fromkeys((found.before_run_id, found.after_run_id))
    return Document(
        f"{after.spec.benchmark.name}: run {' to run '.join(runs)}",
        [comparison.conclusion for comparison in found.comparisons],
        list(found.notes),
        [_differences("Differences", found.comparisons, view_of(after).score)],
        flips=describe_flips(found.comparisons),
    )


def of_leaderboard(board: Leaderboard, show: Formatter) -> Document:
    ranks = [standing.rank for standing in board.standings]
    rows = [
        [
            f"{each.rank}{'=' if ranks.count(each.rank) > 1 else ''}" if each.rank else UNKNOWN,
            each.agent,
            with_unscored_as_zero(each, "mean_score", tables.left_out(each), show),
            span(each, "mean_score_interval", show),
            str(each.trials),
            known(each, "p50_latency_seconds", seconds),
            dollars(each.mean_cost_usd) if each.HasField("mean_cost_usd") else "unknown",
        ]
        for each in board.standings
    ]
    figures = ["Score", "95% interval", "Trials", "p50 latency", "Cost per trial"]
    leaders = [standing.agent for standing in board.standings if standing.rank == 1]
    caveat = tables.failure_clause(
        {each.agent: each.failure for each in board.standings if each.rank == 1}
    )
    answer = f"{leaders[0]} ranks first{caveat}." if leaders else "No agent has a rank."
    if leaders[1:]:
        names = f"{', '.join(leaders[:-1])} and {leaders[-1]}"
        answer = f"{names} tie for first: the data cannot separate them{caveat}."
    notes = list(board.notes)
    for each in board.standings:
        if lower := [
            s.agent for s in board.standings if s.rank > each.rank and s.agent in each.tied_with
        ]:
            notes.append(f"Nor can the data separate {each.agent} from {', '.join(lower)}.")
    if board.benchmarks[1:]:
        notes.append("Each benchmark weighs the same, and scores are shares of its top score.")
    table = Table("Leaderboard", ["Rank", "Agent", *figures], rows, set(figures))
    return Document(f"Leaderboard of {', '.join(board.benchmarks)}", [answer], notes, [table])


def _intervals(report: Report, show: Formatter) -> Table:
    """The table is empty if no agent has enough data for an interval. A note then says so."""
    rows, stored = [], tables.stored_agents(report)
    fixed = {trial.agent for trial in report.trials if trial.fixed_program}
    for each in ranked(report) if has_intervals(report) else []:
        parts = [("attempts", each.attempts)] if each.extenders else []
        parts += [(f"attempts by {one.agent}", one) for one in each.extenders if each.extenders[1:]]
        figures = [
            ("mean score", each, "mean_score", "mean_score_interval", show),
            ("pass rate", each, "pass_rate", "pass_rate_interval", percent),
            ("gain", each, "gain", "gain_interval", signed(show)),
            *((one.name, one, "score", "score_interval", show) for one in each.dimensions),
            *(
                (f"points of {who}", a, "mean_points", "mean_points_interval", show)
                for who, a in parts
            ),
            *(
                (f"{who} that work", a, "pass_rate", "pass_rate_interval", percent)
                for who, a in parts
            ),
            ("mean latency", each, "mean_latency_seconds", "mean_latency_interval", seconds),
        ]
        # A fixed program's score is the points of its attempts, and its trials are no sample.
        needless = {"pass rate", "points of attempts"} if each.agent in fixed else set()
        needless |= {"mean latency"} if each.agent in stored & fixed else set()
        rows += [
            [each.agent, name, value, span(message, interval, shown)]
            for name, message, mean, interval, shown in figures
            if name not in needless and (value := known(message, mean, shown)) != UNKNOWN
        ]
        if each.HasField("p50_latency_seconds") and "mean latency" not in needless:
            rows.append([each.agent, "p50 latency", seconds(each.p50_latency_seconds), ""])
            rows.append([each.agent, "p95 latency", seconds(each.p95_latency_seconds), ""])
    columns = ["Agent", "Figure", "Value", "95% interval"]
    return Table("How sure the figures are", columns, rows, set(columns[2:]))


def _differences(title: str, comparisons: Sequence[Comparison], show: Formatter) -> Table:
    are_many = len(comparisons) > len({each.after_agent for each in comparisons})
    rows = [
        [
            f"{each.after_agent} against {each.before_agent}" if are_many else each.after_agent,
            name,
            *(known(difference, side, shown) for side in ("before", "after")),
            known(difference, "difference", signed(shown)),
            span(difference, "interval", signed(shown)),
            finding_name(difference.finding),
        ]
        for each in comparisons
        for name, difference, shown in (
            ("score", each.score, show),
            ("latency", each.latency, seconds),
            ("cost", each.cost, dollars),
            *([("lines per feature", each.lines, figure)] if each.HasField("lines") else []),
        )
    ]
    figures = ["Before", "After", "Difference", "95% interval"]
    return Table(title, ["Agent", "Per trial", *figures, "Finding"], rows, set(figures))
