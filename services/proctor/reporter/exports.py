"""Reports for other programs: CSV, JSON and JUnit XML."""

import csv
import io
from collections.abc import Iterator
from xml.etree import ElementTree

from google.protobuf.message import Message

from proctor.display import printable
from proctor.messages import as_json, outcome_name, stop_name
from proctor.reporter.tables import explanation, stop_reason_of, trial_label
from proctor.reporter.views import view_of
from proctor.trajectories.calls import calls_in, describe_call
from proctor.v1.reporter_pb2 import Report
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_UNSCORED, Attempt, Outcome, Trial

_TRIAL_FIGURES = "score", "score_if_unscored_were_zero", "latency_seconds", "cost_usd"
_ATTEMPT_FIGURES = "lines_changed", "points", "lines_charged"
_COLUMNS = (
    *("row", "agent", "case_id", "repeat", "extender", "attempt", "stored_change", "outcome"),
    *(*_TRIAL_FIGURES, "lines_changed", "points", "reason", "input", "answer", "stop_reason"),
    *("reasoning", "counts_as_zero", "lines_charged", "tags", "tool_calls", "first_token_seconds"),
    "update",
)
_ELEMENTS = {OUTCOME_FAILED: "failure", OUTCOME_UNSCORED: "error"}


def as_csv(report: Report) -> str:
    table = io.StringIO()
    writer = csv.DictWriter(table, _COLUMNS)
    writer.writeheader()
    for row in _rows(report):
        writer.writerow({column: _cell(value) for column, value in row.items()})
    return table.getvalue()


def as_json_parts(report: Report) -> Iterator[str]:
    """Yields one trial per line, so that a large run's JSON is never all in memory."""
    yield as_json(without_trials(report)).replace(',\n  "trials": []', "").removesuffix("\n}\n")
    yield ',\n  "trials": ['
    for index, trial in enumerate(report.trials):
        yield f"{',' if index else ''}\n    {as_json(trial, indent=None).rstrip()}"
    yield "\n  ]\n}\n"


def without_trials(report: Report) -> Report:
    return Report(**{f.name: value for f, value in report.ListFields() if f.name != "trials"})


def as_junit(report: Report) -> str:
    root = ElementTree.Element("testsuites", name=printable(report.run.spec.benchmark.name))
    suites: dict[str, list[tuple[str, Outcome.ValueType, str]]] = {}
    for trial in report.trials:
        parts = view_of(report.run).verdicts(report, trial)
        cases = suites.setdefault(trial_label(report, trial), [])
        cases += [(name, part.outcome, explanation(part)) for name, part in parts]
    for name, cases in suites.items():
        _add_suite(root, name, cases, report)
    _add_figures(root, report)
    if report.run.state != RUN_STATE_COMPLETED:  # an unfinished run must not look green
        _add_suite(
            root, "proctor", [("the run completed", OUTCOME_UNSCORED, report.notes[0])], report
        )
    if report.HasField("gate"):
        verdict = "no regression", report.gate.outcome, " ".join(report.gate.reasons)
        against = "control" if report.run.spec.extension.fail_if_worse else "baseline"
        _add_suite(root, against, [verdict], report)
    _count(root)
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode() + "\n"  # type: ignore[no-any-return]


def _rows(report: Report) -> Iterator[dict[str, object]]:
    for trial in report.trials:
        which = {"agent": trial.agent, "case_id": trial.case_id, "repeat": trial.repeat}
        said = {"input": trial.input, "answer": trial.answer, "reasoning": trial.reasoning}
        said["tags"] = ", ".join(trial.tags)
        said["tool_calls"] = "\n".join(map(describe_call, calls_in(trial.trajectory)))
        figures = _result(trial, (*_TRIAL_FIGURES, "first_token_seconds"))
        yield {"row": "trial", **which, **figures, **said}
        for attempt in trial.attempts:
            whose = {"extender": attempt.agent, "attempt": attempt.number}
            whose |= {"stored_change": attempt.stored_change, "update": attempt.update or 1}
            yield {"row": "attempt", **which, **whose, **_result(attempt, _ATTEMPT_FIGURES)}


def _result(part: Trial | Attempt, figures: tuple[str, ...]) -> dict[str, object]:
    message: Message = part
    known = {name: getattr(part, name) for name in figures if message.HasField(name)}
    if stop_reason := stop_reason_of(part):
        known["stop_reason"] = stop_name(stop_reason)
    if part.counts_as_zero:
        known["counts_as_zero"] = "true"
    return {"outcome": outcome_name(part.outcome), "reason": part.reason, **known}


def _cell(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = printable(value)
    # A spreadsheet would run such a cell as a formula.
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _add_suite(
    root: ElementTree.Element,
    name: str,
    cases: list[tuple[str, Outcome.ValueType, str]],
    report: Report,
) -> None:
    suite = ElementTree.SubElement(root, "testsuite", name=printable(name))
    for case_name, outcome, reason in cases:
        case = ElementTree.SubElement(
            suite, "testcase", classname=printable(name), name=printable(case_name)
        )
        if outcome in _ELEMENTS:
            ElementTree.SubElement(case, _ELEMENTS[outcome], message=printable(reason))
        elif reason:
            ElementTree.SubElement(case, "system-out").text = printable(reason)
    ElementTree.SubElement(suite, "system-out").text = printable("\n".join(report.notes))
    _count(suite)


def _add_figures(root: ElementTree.Element, report: Report) -> None:
    """Adds each agent's pass rates by tag and in k tries, as properties of its first suite."""
    suites = {suite.get("name"): suite for suite in root}
    first_trials = {trial.agent: trial for trial in reversed(report.trials)}
    for summary in report.summaries:
        figures = {
            f"pass_rate[{t.tag}]": t.pass_rate for t in summary.tags if t.HasField("pass_rate")
        }
        for each in summary.pass_at_k:
            figures |= {f"pass@{each.k}": each.any_passes, f"pass^{each.k}": each.all_pass}
        if figures:
            listed = ElementTree.Element("properties")
            for name, value in figures.items():
                ElementTree.SubElement(listed, "property", name=printable(name), value=f"{value:g}")
            suites[printable(trial_label(report, first_trials[summary.agent]))].insert(0, listed)


def _count(element: ElementTree.Element) -> None:
    for attribute, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"):
        element.set(attribute, str(len(element.findall(f".//{tag}"))))
