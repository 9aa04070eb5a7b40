"""Computes a rubric's scores from verdicts and counts, and records the calculation."""

import math
from collections.abc import Mapping, Sequence

from proctor.kinds.rubric.results import NOT_JUDGED
from proctor.v1 import rubric_pb2 as pb
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Trial

NOT_BILLED = "its billed tokens are unknown"


def conclude(trial: Trial, rubric: pb.Rubric, verdicts: Mapping[str, pb.CriterionResult]) -> None:
    result = trial.rubric
    for dimension in rubric.dimensions:
        result.dimensions.append(_dimension(dimension, result, verdicts, rubric.billed_tokens))
    criteria = [each for dimension in rubric.dimensions for each in dimension.criteria]
    required = [verdicts[each.name] for each in criteria if each.required]
    result.unmet.extend(each.name for each in required if each.basis and not each.holds)
    unmet = ", ".join(result.unmet)
    if not all(each.HasField("score") for each in result.dimensions):
        causes = [verdict.reason for verdict in verdicts.values() if not verdict.basis]
        cause = next((each for each in causes if each != NOT_JUDGED), "" if causes else NOT_BILLED)
        cause = cause or f"{len(causes)} of {len(verdicts)} criteria are {NOT_JUDGED}"
        trial.outcome, trial.score_if_unscored_were_zero = OUTCOME_UNSCORED, 0
        trial.reason = f"{cause} (already not met: {unmet})" if unmet else cause
        return
    overall = math.fsum(each.weight * each.score for each in result.dimensions)
    trial.score = trial.score_if_unscored_were_zero = round(overall, 9)
    trial.outcome = OUTCOME_FAILED if unmet else OUTCOME_PASSED
    trial.reason = f"not met: {unmet}" if unmet else ""

    def distance(profile: pb.Profile) -> float:
        return math.hypot(*(each.score - profile.scores[each.name] for each in result.dimensions))

    if rubric.profiles:
        result.profile.CopyFrom(min(rubric.profiles, key=distance))


def value_of_measure(measure: str, result: pb.RubricResult, billed: bool) -> float | None:
    if not (billed and measure.endswith("tokens")):
        return float(getattr(result, measure))
    if not result.HasField("billed_tokens"):
        return None
    return (
        result.billed_tokens if measure == "total_tokens" else result.lines_per_1000_billed_tokens
    )


def _dimension(
    dimension: pb.Dimension,
    result: pb.RubricResult,
    verdicts: Mapping[str, pb.CriterionResult],
    billed: bool,
) -> pb.DimensionResult:
    scored = pb.DimensionResult(name=dimension.name, weight=dimension.weight)
    for criterion in dimension.criteria:
        verdict = scored.criteria.add()
        verdict.CopyFrom(verdicts[criterion.name])
        if verdict.basis:
            verdict.points = criterion.if_yes if verdict.holds else criterion.if_no
            verdict.points_lost = criterion.if_yes - verdict.points
    start, scored.working = dimension.start, f"{dimension.start:g}"
    if dimension.measure:
        if (value := value_of_measure(dimension.measure, result, billed)) is None:
            scored.working = NOT_BILLED
            return scored
        band = _band(dimension.bands, value)
        # Rounded down, so that a value just below a band's edge is not shown as reaching the edge.
        measure = f"{dimension.measure}, billed," if billed else dimension.measure
        shown = f"{measure} is {math.floor(value * 100) / 100:g}"
        start, scored.working = (
            band.score,
            f"{band.score:g} ({shown}, in the band from {band.least:g})",
        )
    for verdict in scored.criteria:
        if verdict.points:
            sign = "+" if verdict.points > 0 else "-"
            scored.working += f" {sign} {abs(verdict.points):g} ({verdict.name})"
    if undecided := sum(not verdict.basis for verdict in scored.criteria):
        scored.working += f", with {undecided} undecided"
        return scored
    raw = round(math.fsum([start, *(verdict.points for verdict in scored.criteria)]), 9)
    scored.score = min(max(raw, 0), 10)
    if scored.working != f"{raw:g}":
        scored.working += f" = {raw:g}"
        if raw != scored.score:
            scored.working += f", kept to {scored.score:g}"
    scored.label = _band(dimension.labels, scored.score).label if dimension.labels else ""
    return scored


def _band(bands: Sequence[pb.Band], value: float) -> pb.Band:
    return next(band for band in bands if value >= band.least)
