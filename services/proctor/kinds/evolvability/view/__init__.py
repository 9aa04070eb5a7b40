"""Presents an evolvability run in reports."""

from collections.abc import Iterator

from proctor.display import one_line, plural
from proctor.kinds.evolvability.view import curves, diffs, verdict
from proctor.kinds.evolvability.view.attempts import (
    attempt_label,
    is_chain,
    notes_on_attempts,
    share_that_works,
)
from proctor.kinds.evolvability.view.chart import lines_chart
from proctor.messages import (
    all_input,
    charged,
    dollars,
    figure,
    method_name,
    model_name,
    outcome_name,
    stage_name,
)
from proctor.models.spend import total
from proctor.reporter.charts import Chart
from proctor.reporter.tables import (
    UNKNOWN,
    Table,
    Verdicts,
    cost,
    explanation,
    known,
    left_out,
    ranked,
    signed,
    trial_label,
    winner,
    with_unscored_as_zero,
)
from proctor.reporter.views import View
from proctor.v1.model_pb2 import Spend
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_EVALUATE, RUN_MODE_TEST
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, Trial


class EvolvabilityView(View):
    def headline(self, report: Report) -> str:
        if report.run.spec.mode == RUN_MODE_TEST:
            return "; ".join(map(_test_headline, report.trials)) or "Nothing was tested."
        words = winner(report, lambda best: f"{figure(best)} of {figure(report.run.max_score)}")
        best = next((summary for summary in ranked(report) if summary.HasField("gain")), None)
        if best:
            words += f" Against the untouched program, that is {signed(figure)(best.gain)}."
        return words

    def answers(self, report: Report) -> list[str]:
        found = super().answers(report)
        if report.against_control and report.run.spec.mode == RUN_MODE_EVALUATE:
            found = [
                s for each in report.against_control for s in verdict.against_control(report, each)
            ]
        if is_chain(report.trials):
            found.insert(1, curves.sentence(report))
        return found

    def add_to_report(self, report: Report) -> None:
        report.common_files.extend(diffs.common_files(report))

    def score(self, points: float) -> str:
        return figure(points)

    def tables(self, report: Report) -> list[Table]:
        if report.run.spec.mode == RUN_MODE_TEST:
            found = [*(_tests(report, trial) for trial in report.trials), costs(report)]
        else:
            found = [
                _attempts(report),
                _extenders(report),
                costs(report),
                diffs.files_table(report),
            ]
            found += [*([curves.table(report)] if is_chain(report.trials) else []), _scores(report)]
        return [table for table in found if table.rows]

    def verdicts(self, report: Report, trial: Trial) -> Verdicts:
        """Returns the trial's tests or its attempts."""
        parts: Verdicts
        if report.run.spec.mode == RUN_MODE_TEST:
            parts = [(result.name, result) for result in trial.tests.results]
        else:
            parts = [(attempt_label(trial, each), each) for each in trial.attempts]
        # List the trial itself too, if none of its tests or attempts explains its outcome.
        explained = any(part.outcome == trial.outcome for _, part in parts)
        return parts if explained else [*parts, (trial.case_id, trial)]

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        """Yields the label, outcome and reason of each trial, attempt or test that did not pass."""
        for trial in report.trials:
            label = trial_label(report, trial)
            for name, part in self.verdicts(report, trial):
                was_not_tried = isinstance(part, Attempt) and not part.HasField("build")
                if part.outcome != OUTCOME_PASSED and not was_not_tried:
                    who = {Trial: label, Attempt: f"{label} + {name}"}.get(type(part), name)
                    yield who, outcome_name(part.outcome), one_line(explanation(part), limit=700)

    def notes(self, report: Report) -> Iterator[str]:
        return notes_on_attempts(report)

    def charts(self, report: Report) -> list[Chart]:
        return list(curves.charts(report)) if is_chain(report.trials) else [lines_chart(report)]

    def summary_texts(self, report: Report) -> list[str]:
        features = diffs.side_by_side(report).values()
        return [side.change.diff_digest for sides in features for side in sides]

    # For the template.
    attempt_label = staticmethod(attempt_label)
    side_by_side = staticmethod(diffs.side_by_side)


def _test_headline(trial: Trial) -> str:
    results = trial.tests.results
    passed = sum(result.outcome == OUTCOME_PASSED for result in results)
    counts = (
        f"{passed} of {plural(len(results), 'test')} passed" if results else "testing ended early"
    )
    return f"{trial.agent} is {outcome_name(trial.outcome)}: {counts}."


def _tests(report: Report, trial: Trial) -> Table:
    rows = [
        [
            result.name,
            stage_name(result.stage),
            method_name(result.method),
            outcome_name(result.outcome),
            f"{result.duration_seconds:.1f}",
        ]
        for result in trial.tests.results
    ]
    columns = ["Test", "Stage", "By", "Outcome", "Seconds"]
    return Table(f"Tests of {trial_label(report, trial)}", columns, rows, {"Seconds"})


def _attempts(report: Report) -> Table:
    rows = []
    attempts = [attempt for trial in report.trials for attempt in trial.attempts]
    for trial in report.trials:
        label = trial_label(report, trial)
        if not trial.attempts:
            outcome, points = outcome_name(trial.outcome), known(trial, "score")
            rows.append([label, "(not extended)", outcome, UNKNOWN, UNKNOWN, UNKNOWN, points])
        for attempt in trial.attempts:
            lines = known(attempt, "lines_changed") + (" (packed)" if attempt.change.packed else "")
            tokens = str(attempt.change.tokens_changed) if attempt.HasField("change") else UNKNOWN
            cells = [outcome_name(attempt.outcome), lines, known(attempt, "lines_charged"), tokens]
            rows.append([label, attempt_label(trial, attempt), *cells, known(attempt, "points")])
    figures = ["Lines changed", "Lines charged", "Tokens changed", "Points"]
    columns = ["Agent", "Attempt", "Outcome", *figures]
    if all(charged(attempt) == attempt.lines_changed for attempt in attempts):
        position = columns.index("Lines charged")
        for row in columns, *rows:
            del row[position]
    return Table("Attempts", columns, rows, set(figures))


def _extenders(report: Report) -> Table:
    rows = [
        [
            summary.agent,
            each.agent,
            with_unscored_as_zero(each, "mean_points", left_out(each)),
            known(each, "total_points"),
            share_that_works(each),
        ]
        for summary in ranked(report)
        for each in summary.extenders
        if len(summary.extenders) > 1
    ]
    figures = ["Mean points", "Total points", "Attempts that work"]
    return Table("By extender", ["Agent", "Extender", *figures], rows, set(figures))


def costs(report: Report) -> Table:
    """Returns a table of what each party that called a model has spent."""
    rows, model = [], report.run.spec.testing.tester
    for summary in ranked(report):
        own = [trial.build.spend for trial in report.trials if trial.agent == summary.agent]
        parties = [
            ("the agent", total(own)),
            *((f"extender {each.agent}", each.spend) for each in summary.extenders),
            (f"tester {model_name(model)}", summary.tester_spend),
        ]
        rows += [
            [summary.agent, party, *_tokens(spend), cost(spend)]
            for party, spend in parties
            if spend.models
        ]
        extras = {
            "tries that broke off": summary.abandoned_cost_usd,
            "the gate's rechecks": summary.recheck_cost_usd,
        }
        rows += [
            [summary.agent, party, *[UNKNOWN] * 3, f"over {dollars(spent)}"]
            for party, spent in extras.items()
            if spent
        ]
    figures = ["Tokens in", "Of them cached", "Tokens out", "Cost"]
    return Table("Costs", ["For", "Spent by", *figures], rows, set(figures))


def _tokens(spend: Spend) -> list[str]:
    usage = spend.usage
    counts = all_input(usage), usage.cache_read_tokens, usage.output_tokens
    return [f"{count:,}" if spend.HasField("usage") else UNKNOWN for count in counts]


def _scores(report: Report) -> Table:
    called_models = any(trial.models for trial in report.trials)
    has_control = any(agent.control for agent in report.run.spec.agents)
    rows = [
        [
            summary.agent,
            with_unscored_as_zero(
                summary, "mean_score", left_out(summary) + left_out(summary.attempts)
            ),
            *([known(summary, "gain", signed(figure))] if has_control else []),
            known(summary.attempts, "total_points"),
            share_that_works(summary.attempts),
            share_that_works(summary),
            *([cost(summary)] if called_models else []),
        ]
        for summary in ranked(report)
        if summary.trials
    ]
    figures = ["Score", *(["Gain"] if has_control else []), "Total points", "Attempts that work"]
    figures += ["Trials passed", *(["Cost"] if called_models else [])]
    return Table("Scores", ["Agent", *figures], rows, set(figures))
