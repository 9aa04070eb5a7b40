"""A report's headline and tables, in words. Every format for people lays out these same cells."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from google.protobuf.message import Message

from proctor.display import one_line, plural
from proctor.messages import figure, outcome_name, state_name
from proctor.v1.benchmark_pb2 import Stage
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_MODE_TEST, RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Attempt, AttemptSummary, Summary, TestResult, Trial

UNKNOWN = "-"


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    numeric: set[str] = field(default_factory=set)


def title(report: Report) -> str:
    return f"{report.run.spec.benchmark.name}: run {report.run.id}, {state_name(report.run)}"


def headline(report: Report) -> str:
    if report.run.spec.mode == RUN_MODE_TEST:
        return "; ".join(map(_test_headline, report.trials)) or "Nothing was tested."
    scored = [summary for summary in ranked(report) if summary.HasField("mean_score")]
    if not scored:
        return "Nothing was scored."
    best = scored[0].mean_score
    leaders = [summary.agent for summary in scored if summary.mean_score == best]
    verb = "tie at" if leaders[1:] else "scores highest:" if scored[1:] else "scores"
    has_gaps = report.run.state != RUN_STATE_COMPLETED or any(
        summary.unscored or summary.attempts.unscored for summary in report.summaries
    )
    caveat = ", on incomplete results" if has_gaps else ""
    return (
        f"{' and '.join(leaders)} {verb} {figure(best)} of {figure(report.run.max_score)}{caveat}."
    )


def ranked(report: Report) -> list[Summary]:
    return sorted(report.summaries, key=lambda s: (not s.HasField("mean_score"), -s.mean_score))


def tables(report: Report) -> list[Table]:
    if report.run.spec.mode == RUN_MODE_TEST:
        found = [_tests(report, trial) for trial in report.trials]
    else:
        found = [_attempts(report), _extenders(report), _scores(report)]
    return [table for table in found if table.rows]


def verdicts(report: Report, trial: Trial) -> list[tuple[str, Trial | Attempt | TestResult]]:
    """The named parts by which a trial is best told: its tests, its attempts, or else itself."""
    parts: list[tuple[str, Trial | Attempt | TestResult]]
    if report.run.spec.mode == RUN_MODE_TEST:
        parts = [(result.name, result) for result in trial.tests.results]
    else:
        parts = [(attempt_label(attempt), attempt) for attempt in trial.attempts]
    # A trial that could not be scored from its parts must show too.
    explained = any(part.outcome == trial.outcome for _, part in parts)
    return parts if explained else [*parts, (trial.case_id, trial)]


def problems(report: Report) -> Iterator[tuple[str, str, str]]:
    """Who did not pass, their outcome, and why."""
    for trial in report.trials:
        label = trial_label(report, trial)
        for name, part in verdicts(report, trial):
            if part.outcome != OUTCOME_PASSED:
                who = {Trial: label, Attempt: f"{label} + {name}"}.get(type(part), name)
                yield who, outcome_name(part.outcome), one_line(part.reason, limit=700)


def trial_label(report: Report, trial: Trial) -> str:
    return trial.agent + (f" #{trial.repeat}" if report.run.spec.repeats > 1 else "")


def attempt_label(attempt: Attempt) -> str:
    return attempt.stored_change or f"{attempt.agent} #{attempt.number}"


def known(message: Message, name: str) -> str:
    return figure(getattr(message, name)) if message.HasField(name) else UNKNOWN


def _test_headline(trial: Trial) -> str:
    results = trial.tests.results
    passed = sum(result.outcome == OUTCOME_PASSED for result in results)
    counts = f"{passed} of {plural(len(results), 'test')} passed" if results else "no test ran"
    return f"{trial.agent} is {outcome_name(trial.outcome)}: {counts}."


def _tests(report: Report, trial: Trial) -> Table:
    rows = [
        [
            result.name,
            Stage.Name(result.stage).removeprefix("STAGE_").lower(),
            outcome_name(result.outcome),
            f"{result.duration_seconds:.1f}",
        ]
        for result in trial.tests.results
    ]
    columns = ["Test", "Stage", "Outcome", "Seconds"]
    return Table(f"Tests of {trial_label(report, trial)}", columns, rows, {"Seconds"})


def _attempts(report: Report) -> Table:
    rows = []
    for trial in report.trials:
        label = trial_label(report, trial)
        if not trial.attempts:
            outcome, score = outcome_name(trial.outcome), known(trial, "score")
            rows.append([label, "(not extended)", outcome, UNKNOWN, UNKNOWN, score])
        for attempt in trial.attempts:
            lines = known(attempt, "lines_changed") + (" (packed)" if attempt.change.packed else "")
            tokens = str(attempt.change.tokens_changed) if attempt.HasField("change") else UNKNOWN
            cells = [outcome_name(attempt.outcome), lines, tokens, known(attempt, "points")]
            rows.append([label, attempt_label(attempt), *cells])
    figures = ["Lines changed", "Tokens changed", "Points"]
    return Table("Attempts", ["Agent", "Attempt", "Outcome", *figures], rows, set(figures))


def _extenders(report: Report) -> Table:
    rows = [
        [
            summary.agent,
            each.agent,
            _with_worst(each, "mean_points", each.unscored),
            known(each, "total_points"),
            _working(each),
        ]
        for summary in ranked(report)
        for each in summary.extenders
        if len(summary.extenders) > 1
    ]
    figures = ["Mean points", "Total points", "Attempts that work"]
    return Table("By extender", ["Agent", "Extender", *figures], rows, set(figures))


def _scores(report: Report) -> Table:
    rows = [
        [
            summary.agent,
            _with_worst(summary, "mean_score", summary.unscored + summary.attempts.unscored),
            known(summary.attempts, "total_points"),
            _working(summary.attempts),
            _share(summary),
        ]
        for summary in ranked(report)
        if summary.trials
    ]
    figures = ["Score", "Total points", "Attempts that work", "Trials passed"]
    return Table("Scores", ["Agent", *figures], rows, set(figures))


def _with_worst(summary: Summary | AttemptSummary, name: str, unscored: int) -> str:
    worst = known(summary, f"{name}_if_unscored_were_zero")
    return known(summary, name) + (f" ({worst} with UNSCORED as 0)" if unscored else "")


def _working(attempts: AttemptSummary) -> str:
    return _share(attempts) if attempts.attempts else UNKNOWN


def _share(counts: Summary | AttemptSummary) -> str:
    scored = counts.passed + counts.failed
    share = f"{counts.passed} of {scored}"
    if not counts.unscored:
        return share
    return f"{share} (of {scored + counts.unscored} with {counts.unscored} UNSCORED)"
