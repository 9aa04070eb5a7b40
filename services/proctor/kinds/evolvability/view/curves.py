"""Shows what each feature of a chain took in lines, tokens and dollars."""

from collections.abc import Iterator

from proctor.kinds.evolvability.view.attempts import share_that_works
from proctor.messages import dollars, figure
from proctor.reporter.charts import Axis, Chart, Mark, Row, scored_agents
from proctor.reporter.tables import Formatter, Table, known, ranked
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import Summary

_CURVES: dict[str, tuple[str, Formatter]] = {
    "mean_lines": ("Lines", figure),
    "mean_tokens": ("Tokens", lambda count: f"{count:,.0f}"),
    "mean_cost_usd": ("Cost", dollars),
}


def sentence(report: Report) -> str:
    curves = [
        f"{each.agent} took {_series(each, 'mean_lines')}"
        for each in ranked(report)
        if each.updates
    ]
    return f"In lines from one feature to the next, {'; '.join(curves)}."


def table(report: Report) -> Table:
    names = _measured(report)
    rows = [
        [
            summary.agent,
            str(each.update),
            share_that_works(each.attempts),
            *(known(each, name, _CURVES[name][1]) for name in names),
            known(each.attempts, "mean_points"),
        ]
        for summary in ranked(report)
        for each in summary.updates
    ]
    figures = ["Feature", "Attempts that work", *(_CURVES[name][0] for name in names), "Points"]
    return Table("By feature", ["Agent", *figures], rows, set(figures))


def charts(report: Report) -> Iterator[Chart]:
    agents = [pair for pair in scored_agents(report) if pair[0].updates]
    last = max((each.updates[-1].update for each, _ in agents), default=0)
    features = Axis(max(1, last - 1), lambda offset: f"{offset + 1:g}", steps=max(1, last - 1))
    for name in _measured(report) if agents else []:
        title, show = _CURVES[name]
        axis = Axis.up_to(max(getattr(u, name) for each, _ in agents for u in each.updates), show)
        rows = []
        for each, colour in agents:
            marks = [
                Mark(features.at(u.update - 1), known(u, name, show), y=axis.at(getattr(u, name)))
                for u in each.updates
                if u.HasField(name)  # type: ignore[arg-type]
            ]
            rows.append(Row(each.agent, colour, _series(each, name), marks))
        caption = "The mean of the attempts that work. Lower is better."
        yield Chart(f"{title} per feature", caption, features, rows, y_axis=axis, joined=True)


def _measured(report: Report) -> list[str]:
    """Stored changes call no model, and so have no curves of tokens and cost."""
    updates = [each for summary in report.summaries for each in summary.updates]
    return [name for name in _CURVES if any(getattr(each, name) for each in updates)]


def _series(summary: Summary, name: str) -> str:
    return " → ".join(known(each, name, _CURVES[name][1]) for each in summary.updates)
