"""Handles a program that had to be guessed from the response, and that does not start.

Either the response or the guess may be at fault, so the probe's results prove nothing and the judge
reads the response. The judge can confirm a failure, but cannot pass code that nobody has seen run.
"""

from collections.abc import Mapping

from proctor.display import with_cause
from proctor.v1 import rubric_pb2 as pb

_START = "starts"  # the observation that says whether the program started
UNCONFIRMED = "the judge finds no fault in the code, but it has not been seen running"


def discard_observations(result: pb.RubricResult) -> set[str]:
    """Discards the observations if the program was guessed and did not start.

    Returns the names of the observations that showed that it did not start.
    """
    seen = [each for each in result.observations if each.HasField("holds")]
    # Without a `starts` observation, a program that passed no probe may not have started.
    signs = [each for each in seen if each.name == _START] or seen
    if not (result.guesses and signs) or any(each.holds for each in signs):
        return set()
    how = "did not start" if signs[0].name == _START else "passed no probe"
    result.doubt = with_cause(
        f"Proctor had to guess the program from the response, and its guess {how}", signs[0].detail
    )
    for observation in result.observations:
        observation.ClearField("holds")
        observation.detail = "only a guess at the program was tried"
    return {each.name for each in signs}


def withhold_pass(
    rubric: pb.Rubric, verdicts: Mapping[str, pb.CriterionResult], signs: set[str]
) -> None:
    """Undoes the judge's passes of criteria that the guessed program failed, leaving them open.

    They stand if another of those criteria does not hold. A person's verdict always stands.
    """
    disputed = [
        verdicts[criterion.name]
        for dimension in rubric.dimensions
        for criterion in dimension.criteria
        if signs.intersection([*criterion.probes, *criterion.refuted_by])
    ]
    if all(verdict.holds for verdict in disputed):
        for verdict in (each for each in disputed if each.basis == pb.BASIS_JUDGE):
            verdict.ClearField("holds")
            verdict.basis, verdict.reason = pb.BASIS_UNSPECIFIED, UNCONFIRMED


def reason_with_doubt(result: pb.RubricResult, reason: str) -> str:
    """Puts any doubt before the reason, or mentions a guess that ran and may be what failed."""
    if result.doubt:
        return "; ".join(filter(None, [result.doubt, reason]))
    measured = {
        each.name
        for dimension in result.dimensions
        for each in dimension.criteria
        if each.basis == pb.BASIS_MEASURED
    }
    if result.guesses and measured.intersection(result.unmet):
        return f"{reason}; the program that ran was Proctor's guess from the response"
    return reason
