"""The tables that break a run's results down: by tag, and by the number of tries."""

from proctor.messages import percent
from proctor.reporter.tables import Formatter, Table, known, ranked
from proctor.v1.reporter_pb2 import Report


def by_tag(report: Report, show: Formatter) -> Table:
    rows = [
        [
            each.tag,
            summary.agent,
            *map(str, (each.trials, each.passed, each.failed, each.unscored)),
            known(each, "pass_rate", percent),
            known(each, "mean_score", show),
        ]
        for summary in ranked(report)
        for each in summary.tags
    ]
    rows.sort(key=lambda row: row[0])
    columns = ["Tag", "Agent", "Trials", "Passed", "Failed", "UNSCORED", "Pass rate", "Score"]
    if not any(summary.unscored for summary in report.summaries):
        for row in columns, *rows:
            del row[5]
    return Table("By tag", columns, rows, set(columns[2:]))


def by_tries(report: Report) -> Table:
    rows = [
        [
            summary.agent,
            str(each.k),
            percent(each.any_passes),
            percent(each.all_pass),
            str(each.cases),
        ]
        for summary in ranked(report)
        for each in summary.pass_at_k
    ]
    columns = ["Agent", "Tries (k)", "One passes (pass@k)", "All pass (pass^k)", "Cases"]
    return Table("Passing in k tries", columns, rows, set(columns[1:]))
