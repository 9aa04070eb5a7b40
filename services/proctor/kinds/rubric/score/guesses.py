"""What follows when a program had to be guessed, and the guess does not start.

The fault may be the response's or the guess's. So the run proves nothing, and the judge reads the
response. A judge can confirm the failure, but cannot pass code that nobody has seen running.
"""

from collections.abc import Mapping

from proctor.display import with_cause
from proctor.v1 import rubric_pb2 as pb

_START = "starts"  # the observation that says whether the program started
UNCONFIRMED = "the judge finds no fault in the code, but it has not been seen running"


def set_aside(result: pb.RubricResult) -> set[str]:
    """Withdraws what such a guess showed. Returns the observations by which it did not start."""
    seen = [each for each in result.observations if each.HasField("holds")]
    # Without the one that says so, a program of which nothing holds may not have started.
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
    """Leaves undecided what the guess failed, unless a person decides or a fault is confirmed."""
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
    """The doubt comes first. A guess that started is still named if it may be what failed."""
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
