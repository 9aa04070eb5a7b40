"""Describes one trial's evaluation in words."""

import json
import math
from collections.abc import Iterator

from proctor.display import plural, with_cause
from proctor.messages import figure, model_name, outcome_name, percent
from proctor.reporter.tables import (
    explanation,
    trial_label,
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


_STRONG_SCORE = 8


def title(report: Report, trial: Trial) -> str:
    overall = f"{points(trial.score)} of 10" if trial.HasField("score") else "no overall score"
    return f"{trial_label(report, trial)}: {outcome_name(trial.outcome)}, {overall}"


def points(number: float) -> str:
    return f"{round(number, 3):g}"


def checked(criterion: pb.CriterionResult) -> str:
    mark = "?" if not criterion.basis else "\u2713" if criterion.holds else "\u2717"
    unobserved = "could not be observed" if criterion.unobserved else ""
    remarks = [_BASES.get(criterion.basis, ""), unobserved]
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
    """Returns titled conclusions from the trial's scores, and the facts needed to reproduce it."""
    dimensions = trial.rubric.dimensions
    found = []
    if trial.HasField("score") and trial.rubric.key:
        terms = " + ".join(f"{each.weight:g} x {points(each.score)}" for each in dimensions)
        lost = [
            (each.points_lost * one.weight, each.name)
            for one in dimensions
            for each in one.criteria
        ]
        strong = [each.name for each in dimensions if each.score >= _STRONG_SCORE]
        weak = [name for loss, name in sorted(lost, key=lambda pair: -pair[0]) if loss][:5]
        weak = weak or [each.name for each in dimensions if each.score < _STRONG_SCORE]
        found = [
            ("Overall", f"{terms} = {points(trial.score)}"),
            ("Strengths", ", ".join(strong) or f"no dimension reaches {_STRONG_SCORE}"),
            ("Weaknesses", f"falls short on {', '.join(weak)}" if weak else "none found"),
            ("Ideal use", _ideal_use(trial)),
            ("Nearest", _nearest(report, trial)),
        ]
    return [pair for pair in (*found, ("To reproduce", _reproduction(report, trial))) if pair[1]]


def evaluation(report: Report, trial: Trial) -> Iterator[str]:
    if why := explanation(trial):
        yield f"  {why}"
    if trial.rubric.key:
        yield f"  {counts(trial)}"
    if trial.rubric.extraction:
        yield f"  {' '.join(trial.rubric.extraction)}"
    if trial.rubric.key:
        for dimension in trial.rubric.dimensions:
            label = f" ({dimension.label})" if dimension.label else ""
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
        pb.BASIS_JUDGE: model_name(spec.judge),
        pb.BASIS_PERSON: spec.sheet.evaluator or "a person",
    }
    facts = {
        "model": ", ".join(trial.models) or "unknown",
        "temperature": temperature,
        "date": report.run.create_time.ToDatetime().date(),
        "evaluator": " and ".join(name for by, name in evaluators.items() if by in bases) or "none",
    }
    return ", ".join(f"{name} {value}" for name, value in facts.items())
