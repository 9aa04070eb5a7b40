"""How a rubric's run is told."""

import json
import math
from collections.abc import Iterator
from statistics import fmean

from proctor.display import one_line, plural, with_cause
from proctor.messages import NOT_JUDGED, figure, outcome_name, percent
from proctor.reporter.tables import (
    UNKNOWN,
    Table,
    Verdicts,
    cost,
    explanation,
    in_means,
    left_out,
    other_costs,
    ranked,
    trial_label,
    winner,
    with_worst,
)
from proctor.v1 import rubric_pb2 as pb
from proctor.v1.reporter_pb2 import Report
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Trial

_BASES = {
    pb.BASIS_MEASURED: "measured",
    pb.BASIS_JUDGE: "judge",
    pb.BASIS_PERSON: "person",
    pb.BASIS_RULE: "by rule",
}
_STRONG = 8


def headline(report: Report) -> str:
    if any(NOT_JUDGED in trial.reason for trial in report.trials) and not any(
        trial.score for trial in report.trials
    ):
        is_measured = not all(trial.rubric.doubt for trial in report.trials)
        state = "Measured, but not judged" if is_measured else "Only guessed at, and not judged"
        return f"{state}, so there is no overall score."
    return winner(report, lambda best: f"{points(best)} of 10")


def cases(report: Report) -> list[list[str]]:
    """Each trial's evaluation. Those that may have been misread come first."""
    trials = sorted(report.trials, key=lambda trial: not trial.rubric.doubt)
    return [[title(report, trial), *_evaluation(report, trial)] for trial in trials]


def on_guesses(report: Report) -> Iterator[str]:
    if labels := [trial_label(report, trial) for trial in report.trials if trial.rubric.doubt]:
        yield (
            f"Proctor had to guess the program of {one_line(', '.join(labels), 500)}, and could "
            "not get its guess to run. That may be a misreading, so it is not counted as measured. "
            "Fence and name each file and grade the response again, or decide it on "
            f"`proctor report {report.run.id} --format sheet`."
        )


def tables(report: Report) -> list[Table]:
    found = [other_costs(report), _self_reports(report), _comparison(report)]
    return [table for table in found if table.rows]


def verdicts(report: Report, trial: Trial) -> Verdicts:
    return [(trial.case_id, trial)]


def problems(report: Report) -> Iterator[tuple[str, str, str]]:
    for trial in report.trials:
        if trial.outcome != OUTCOME_PASSED:
            yield (
                trial_label(report, trial),
                outcome_name(trial.outcome),
                one_line(explanation(trial), 700),
            )


def title(report: Report, trial: Trial) -> str:
    overall = f"{points(trial.score)} of 10" if trial.HasField("score") else "no overall score"
    return f"{trial_label(report, trial)}: {outcome_name(trial.outcome)}, {overall}"


def score(number: float) -> str:
    return f"{round(number, 2):g}"


def points(number: float) -> str:
    return f"{round(number, 3):g}"


def checked(criterion: pb.CriterionResult) -> str:
    mark = "?" if not criterion.basis else "\u2713" if criterion.holds else "\u2717"
    remarks = [_BASES.get(criterion.basis, ""), "could not be observed" * criterion.unobserved]
    how = f" ({', '.join(filter(None, remarks))})" if any(remarks) else ""
    return with_cause(f"{mark} {criterion.name}{how}", criterion.reason)


def counts(trial: Trial) -> str:
    result = trial.rubric
    words = (
        f"{plural(result.code_lines, 'code line')} in {result.total_tokens:,} tokens "
        f"({result.prompt_tokens:,} of prompt, {result.output_tokens:,} of output): "
        f"{figure(result.lines_per_1000_tokens)} per 1,000"
    )
    if result.HasField("billed_tokens"):
        words += f", and {figure(result.lines_per_1000_billed_tokens)} over the "
        words += f"{result.billed_tokens:,} billed"
    return f"{words}. Prose is {percent(result.prose_share)} of the output."


def appraisal(report: Report, trial: Trial) -> list[tuple[str, str]]:
    """What follows from the scores, and what it takes to repeat them."""
    dimensions = trial.rubric.dimensions
    found = []
    if trial.HasField("score") and trial.rubric.key:
        terms = " + ".join(f"{each.weight:g} x {points(each.score)}" for each in dimensions)
        lost = [
            (each.points_lost * one.weight, each.name)
            for one in dimensions
            for each in one.criteria
        ]
        strong = [each.name for each in dimensions if each.score >= _STRONG]
        weak = [name for loss, name in sorted(lost, key=lambda pair: -pair[0]) if loss][:5]
        weak = weak or [each.name for each in dimensions if each.score < _STRONG]
        found = [
            ("Overall", f"{terms} = {points(trial.score)}"),
            ("Strengths", ", ".join(strong) or f"no dimension reaches {_STRONG}"),
            ("Weaknesses", f"falls short on {', '.join(weak)}" if weak else "none found"),
            ("Ideal use", _ideal_use(trial)),
            ("Nearest", _nearest(report, trial)),
        ]
    return [pair for pair in (*found, ("To reproduce", _reproduction(report, trial))) if pair[1]]


def _evaluation(report: Report, trial: Trial) -> Iterator[str]:
    if why := explanation(trial):
        yield f"  {why}"
    if trial.rubric.key:
        yield f"  {counts(trial)}"
    if trial.rubric.extraction:
        yield f"  {' '.join(trial.rubric.extraction)}"
    if trial.rubric.key:
        for dimension in trial.rubric.dimensions:
            label = f" ({dimension.label})" * bool(dimension.label)
            yield f"  {dimension.name}: {dimension.working}{label}"
            yield from (f"    {checked(criterion)}" for criterion in dimension.criteria)
    yield from (f"  {name}: {words}" for name, words in appraisal(report, trial))


def _ideal_use(trial: Trial) -> str:
    if trial.outcome != OUTCOME_PASSED:
        return "none, until it meets the requirements"
    best = max(trial.rubric.dimensions, key=lambda each: (each.score, each.weight))
    return trial.rubric.profile.ideal_use or f"where {best.name} matters most"


def _nearest(report: Report, trial: Trial) -> str:
    if trial.rubric.HasField("profile"):
        return f"the profile '{trial.rubric.profile.name}'"
    own = [each.score for each in trial.rubric.dimensions]
    others = {
        summary.agent: math.dist(own, [each.score for each in summary.dimensions])
        for summary in report.summaries
        if summary.agent != trial.agent and summary.dimensions
    }
    return f"the agent {min(others, key=others.__getitem__)}" if others else ""


def _reproduction(report: Report, trial: Trial) -> str:
    spec = report.run.spec
    agent = next(each for each in spec.agents if each.name == trial.agent)
    unset = "the default" if agent.HasField("model") else "unknown"
    temperature = json.loads(agent.model.options_json or "{}").get("temperature", unset)
    bases = {each.basis for one in trial.rubric.dimensions for each in one.criteria}
    evaluators = {
        pb.BASIS_JUDGE: f"{spec.judge.provider}:{spec.judge.name}",
        pb.BASIS_PERSON: spec.sheet.evaluator or "a person",
    }
    facts = {
        "model": ", ".join(trial.models) or "unknown",
        "temperature": temperature,
        "date": report.run.create_time.ToDatetime().date(),
        "evaluator": " and ".join(name for by, name in evaluators.items() if by in bases) or "none",
    }
    return ", ".join(f"{name} {value}" for name, value in facts.items())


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
        overall = with_worst(summary, "mean_score", left_out(summary), points)
        passed = f"{summary.passed} of {in_means(summary)}"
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
