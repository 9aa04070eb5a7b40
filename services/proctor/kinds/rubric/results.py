"""Helpers for a trial's rubric result, shared by several services."""

from collections.abc import Sequence

from proctor.kinds.base import Criterion
from proctor.messages import percent
from proctor.stats import intervals
from proctor.stats.counting import counted
from proctor.stats.samples import Sample
from proctor.v1.rubric_pb2 import (
    BASIS_JUDGE,
    BASIS_PERSON,
    BASIS_UNSPECIFIED,
    DimensionResult,
    RubricResult,
)
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, Summary, Trial

NOT_JUDGED = "not judged"


def describe_evidence(result: RubricResult) -> list[str]:
    words = {True: "yes", False: "no", None: "could not be observed"}
    seen = [
        f"{each.name}: {words[each.holds if each.HasField('holds') else None]} ({each.detail})"
        for each in result.observations
    ]
    counts = f"{result.code_lines} lines of code, {result.output_tokens} tokens"
    if result.doubt:
        caution = "The guess may be at fault, so go by the code as the answer gives it."
        seen.insert(0, f"Not a finding: {result.doubt}. {' '.join(result.guesses)} {caution}")
    return [*seen, f"counted: {counts}, {percent(result.prose_share)} of them prose"]


def criteria(trial: Trial) -> list[Criterion]:
    outcomes = {True: OUTCOME_PASSED, False: OUTCOME_FAILED}
    return [
        Criterion(
            each.name,
            outcomes[each.holds] if each.HasField("holds") else OUTCOME_UNSCORED,
            each.reason,
            each.ask,
            judged=each.basis in (BASIS_JUDGE, BASIS_UNSPECIFIED),
            by_person=each.basis == BASIS_PERSON,
        )
        for dimension in trial.rubric.dimensions
        for each in dimension.criteria
    ]


def add_dimensions(summary: Summary, trials: Sequence[Trial], max_score: float) -> None:
    # A trial that crashed, or that counts as zero, gets a zero in each dimension.
    graded = [
        {each.name: each.score for each in trial.rubric.dimensions if not trial.counts_as_zero}
        for trial in counted(trials)
    ]
    for name in dict.fromkeys(name for scores in graded for name in scores):
        sample = Sample.of(enumerate(each.get(name, 0) for each in graded))
        interval = intervals.bounded(sample, max_score)
        summary.dimensions.add(name=name, score=sample.mean, score_interval=interval)


def drop_details(trial: Trial) -> None:
    if not trial.HasField("rubric"):
        return
    result = trial.rubric
    scores = [
        DimensionResult(name=each.name, score=each.score if each.HasField("score") else None)
        for each in result.dimensions
    ]
    result.CopyFrom(
        RubricResult(
            code_lines=result.code_lines, total_tokens=result.total_tokens, dimensions=scores
        )
    )
