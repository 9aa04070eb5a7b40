"""Presents a suite run in reports."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from proctor.display import one_line
from proctor.kinds.suite.view.tools import tool_warnings
from proctor.kinds.suite.view.warnings import misreadings
from proctor.messages import describe_stop, outcome_name, percent
from proctor.reporter import steps
from proctor.reporter.tables import (
    Table,
    cost,
    count_in_means,
    known,
    left_out,
    other_costs,
    ranked,
    seconds,
    shortened,
    trial_label,
    winner,
    with_unscored_as_zero,
)
from proctor.reporter.tables import Verdicts as Verdicts
from proctor.reporter.views import View
from proctor.stats.sequences import in_order
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    ExpectationResult,
    Summary,
    Trial,
)

_WORDS = {OUTCOME_PASSED: "PASS", OUTCOME_FAILED: "FAIL", OUTCOME_UNSCORED: "UNSCORED"}
_MARKS = {OUTCOME_PASSED: "\u2713", OUTCOME_FAILED: "\u2717", OUTCOME_UNSCORED: "?"}
_OTHER_LATENCIES = {
    "Average latency of a turn": "mean_turn_latency_seconds",
    "Average time to the first token": "mean_first_token_seconds",
}
_TRACEBACK_LINES = 12


class SuiteView(View):
    reference_description = "bundled with the benchmark"
    streams_trials = True

    def headline(self, report: Report) -> str:
        return winner(report, lambda accuracy: f"{percent(accuracy)} average accuracy")

    def score(self, accuracy: float) -> str:
        return percent(accuracy)

    def cases(self, report: Report) -> Iterator[list[str]]:
        """Yields the lines of each case, with its agents listed one below the other."""
        for trials in by_case(report):
            first = trials[0]
            lines = [f"{first.case_number}. {first.case_id}", f"   Input: {shortened(first.input)}"]
            for trial in trials:
                lines.append(
                    f"   {_WORDS[trial.outcome]} {trial_label(report, trial)}: {figures(trial)}"
                )
                lines += [f"      {line}" for line in _what_happened(trial)]
                lines += [f"      {self.checked(result)}" for result in trial.expectations]
            yield lines

    def tables(self, report: Report) -> list[Table]:
        summaries = [summary for summary in ranked(report) if summary.trials]
        rows = [
            ["Total", *(str(summary.trials) for summary in summaries)],
            ["Passed", *(_share(each, each.passed) for each in summaries)],
            ["Failed", *(_share(each, each.failed) for each in summaries)],
            ["UNSCORED", *map(_unscored, summaries)],
            [
                "Average accuracy",
                *(with_unscored_as_zero(s, "mean_score", left_out(s), percent) for s in summaries),
            ],
            ["Average latency", *(known(s, "mean_latency_seconds", seconds) for s in summaries)],
            *(
                [name, *(known(each, figure, seconds) for each in summaries)]
                for name, figure in _OTHER_LATENCIES.items()
                if any(each.HasField(figure) for each in summaries)  # type: ignore[arg-type]
            ),
            ["Total cost", *map(cost, summaries)],
        ]
        if not any(summary.unscored for summary in summaries):
            del rows[3]
        agents = [summary.agent for summary in summaries]
        found = [other_costs(report), Table("Summary", ["", *agents], rows, set(agents))]
        return [table for table in found if table.rows and summaries]

    def problems(self, report: Report) -> Iterator[tuple[str, str, str]]:
        """Yields each agent's FAILED and UNSCORED cases, by number and name."""
        missed: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
        for trial in report.trials:
            if trial.outcome != OUTCOME_PASSED:
                missed[trial.agent, trial.outcome][trial.case_number] = trial.case_id
        for summary, outcome in itertools.product(
            ranked(report), (OUTCOME_FAILED, OUTCOME_UNSCORED)
        ):
            if case_ids := missed[summary.agent, outcome]:
                names = ", ".join(f"{number} ({name})" for number, name in sorted(case_ids.items()))
                noun = "cases" if len(case_ids) > 1 else "case"
                yield summary.agent, outcome_name(outcome), f"{noun} {names}"

    def checked(self, result: ExpectationResult) -> str:
        weight = {0.0: " (constraint)", 1.0: ""}.get(result.weight, f" (weight {result.weight:g})")
        required = " (required)" if result.required else ""
        reason = f": {result.reason}" if result.reason else ""
        score = f" (earns {percent(result.score)})" if result.HasField("score") else ""
        return f"{_MARKS[result.outcome]} {result.description}{weight}{required}{score}{reason}"

    def case_label(self, trial: Trial) -> str:
        return f"{trial.case_number}. {trial.case_id}"

    def warnings(self, report: Report) -> Iterator[str]:
        yield from misreadings(report.trials)
        yield from tool_warnings(report)


def by_case(report: Report) -> Iterator[list[Trial]]:
    trials = in_order(report.trials, lambda trial: (trial.case_number, trial.number))
    return (list(group) for _, group in itertools.groupby(trials, lambda t: t.case_number))


def figures(trial: Trial) -> str:
    accuracy, latency = known(trial, "score", percent), known(trial, "latency_seconds", seconds)
    if trial.HasField("first_token_seconds") and not trial.turn_count:
        latency += f" (first token after {seconds(trial.first_token_seconds)})"
    return f"accuracy {accuracy}, latency {latency}, cost {cost(trial)}"


def _what_happened(trial: Trial) -> Iterator[str]:
    if trial.turn_count:
        yield from steps.conversation_lines(trial.trajectory)
    else:
        if trial.HasField("trajectory"):
            yield from steps.turn_lines(trial.trajectory, 1)
        if trial.expectations and trial.reasoning:
            yield f"Reasoning, not scored: {shortened(trial.reasoning)}"
        if trial.expectations:
            yield f"Answer: {shortened(trial.answer)}"
    if not trial.expectations:
        yield one_line(trial.reason, limit=700)
    elif trial.stop_reason:
        yield f"Note: {describe_stop(trial.stop_reason)}"
    yield from (f"  {line}" for line in trial.traceback.splitlines()[-_TRACEBACK_LINES:])


def _unscored(summary: Summary) -> str:
    zeros = summary.counted_as_zero
    return f"{summary.unscored} ({zeros} counted as 0)" if zeros else str(summary.unscored)


def _share(summary: Summary, count: int) -> str:
    if not (scored := count_in_means(summary)):
        return str(count)
    of_all = f"; {percent(count / summary.trials)} of all" if left_out(summary) else ""
    return f"{count} ({percent(count / scored)}{of_all})"
