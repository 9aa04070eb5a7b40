"""Presents a rubric run in reports."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from proctor.display import one_line
from proctor.display import plural as plural
from proctor.display import with_cause as with_cause
from proctor.kinds.rubric.results import NOT_JUDGED, describe_evidence
from proctor.kinds.rubric.view import sheet
from proctor.kinds.rubric.view.trials import appraisal, checked, counts, evaluation, points, title
from proctor.messages import figure, outcome_name
from proctor.messages import percent as percent
from proctor.reporter.tables import (
    UNKNOWN,
    Table,
    cost,
    count_in_means,
    explanation,
    left_out,
    other_costs,
    ranked,
    trial_label,
    winner,
    with_unscored_as_zero,
)
from proctor.reporter.tables import Verdicts as Verdicts
from proctor.reporter.views import View
from proctor.v1.ranking_pb2 import HiddenFailures
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, Trial


class RubricView(View):
    def headline(self, report: Report) -> str:
        if any(NOT_JUDGED in trial.reason for trial in report.trials) and not any(
            trial.score for trial in report.trials
        ):
            is_measured = not all(trial.rubric.doubt for trial in report.trials)
            state = "Measured, but not judged" if is_measured else "Only guessed at, and not judged"
            return f"{state}, so there is no overall score."
        return winner(report, lambda best: f"{points(best)} of 10", self.hidden_failure)

    def score(self, number: float) -> str:
        return f"{round(number, 2):g}"

    def cases(self, report: Report) -> list[list[str]]:
        """Returns each trial's evaluation. Trials whose program may have been misread are first."""
        trials = sorted(report.trials, key=lambda trial: not trial.rubric.doubt)
        return [[title(report, trial), *evaluation(report, trial)] for trial in trials]

    def tables(self, report: Report) -> list[Table]:
        found = [other_costs(report), _self_reports(report), _comparison(report)]
        return [table for table in found if table.rows]

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        for trial in report.trials:
            if trial.outcome != OUTCOME_PASSED:
                yield (
                    trial_label(report, trial),
                    outcome_name(trial.outcome),
                    one_line(explanation(trial), 700),
                )

    def warnings(self, report: Report) -> Iterator[str]:
        if labels := [trial_label(report, trial) for trial in report.trials if trial.rubric.doubt]:
            yield (
                f"Proctor had to guess the program of {one_line(', '.join(labels), 500)}, and "
                "could not get its guess to run. That may be a misreading, so it is not counted as "
                "measured. Put each file in a code fence, name it and grade the response again, "
                f"or save a scoring sheet with `proctor report {report.run.id} --format sheet "
                "-o sheet.yaml` and follow its first lines."
            )
        if any(NOT_JUDGED in trial.reason for trial in report.trials):
            yield (
                f"To judge it, run `proctor rescore {report.run.id} --judge MODEL`, "
                f"or save a scoring sheet with `proctor report {report.run.id} --format sheet "
                "-o sheet.yaml` and follow its first lines."
            )

    def notes(self, report: Report) -> Iterator[str]:
        if report.run.spec.self_report:
            yield "Self-reports are biased, and do not affect any score or rank."

    def hidden_failures(self, trials: Sequence[Trial]) -> HiddenFailures:
        """On a rubric, a trial that fails keeps its score, so a high score can hide a failure."""
        graded = [trial for trial in trials if trial.rubric.key]
        failed = [
            trial for trial in graded if trial.outcome == OUTCOME_FAILED or trial.rubric.unmet
        ]
        names = dict.fromkeys(name for trial in failed for name in trial.rubric.unmet)
        return HiddenFailures(trials=len(failed), unmet=names)

    def trial_texts(self, report: Report) -> list[str]:
        return [trial.rubric.shown_digest for trial in report.trials]

    def sheet(self, report: Report, artifacts: Mapping[str, bytes]) -> str:
        return sheet.render(report, artifacts)

    # For the template.
    checked = staticmethod(checked)
    counts = staticmethod(counts)
    appraisal = staticmethod(appraisal)
    evidence = staticmethod(describe_evidence)


def _comparison(report: Report) -> Table:
    names = list(dict.fromkeys(d.name for trial in report.trials for d in trial.rubric.dimensions))
    rows = []
    for summary in ranked(report):
        trials = [trial for trial in report.trials if trial.agent == summary.agent]
        measured = [trial.rubric for trial in trials if trial.rubric.total_tokens]
        scores = {each.name: points(each.score) for each in summary.dimensions}
        sizes = [
            figure(fmean(getattr(each, name) for each in measured)) if measured else UNKNOWN
            for name in ("total_tokens", "code_lines", "lines_per_1000_tokens")
        ]
        overall = with_unscored_as_zero(summary, "mean_score", left_out(summary), points)
        passed = f"{summary.passed} of {count_in_means(summary)}"
        if not summary.HasField("mean_score"):
            overall = passed = UNKNOWN
        marks = (scores.get(name, UNKNOWN) for name in names)
        rows.append([summary.agent, *sizes, *marks, overall, passed, cost(summary)])
    headings = [name.replace("_", " ").capitalize() for name in names]
    figures = ["Tokens", "Lines", "Per 1,000", *headings, "Overall", "Passed", "Cost"]
    return Table("Comparison", ["Agent", *figures], rows, set(figures))


def _self_reports(report: Report) -> Table:
    rows = []
    for trial in report.trials if report.run.spec.self_report else []:
        result, label = trial.rubric, trial_label(report, trial)
        found = {each.name: each.score for each in result.dimensions if each.HasField("score")}
        found |= {"overall": trial.score} if trial.HasField("score") else {}
        found |= {"tokens": result.total_tokens, "code_lines": result.code_lines}
        names = [*(each.name for each in result.dimensions), "overall", "tokens", "code_lines"]
        for name in filter(result.self_report.__contains__, names):
            claim = result.self_report[name]
            against = [UNKNOWN, UNKNOWN]
            if name in found:
                against = [points(found[name]), f"{round(claim - found[name], 3):+g}"]
            rows.append([label, name, points(claim), *against])
        if not result.self_report:
            rows.append([label, "(it claimed nothing)", UNKNOWN, UNKNOWN, UNKNOWN])
    figures = ["Its own claim (biased)", "External", "Gap"]
    return Table("Self-reports", ["Agent", "Figure", *figures], rows, set(figures))
