"""How tests add up to a verdict on the program."""

from collections.abc import Sequence

from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Evidence,
    TestReport,
    TestResult,
)

PAUSED = "Proctor was paused or asleep each time that it tried"


class CannotTest(Exception):
    """Testing ended early, with this verdict."""

    def __init__(self, report: TestReport) -> None:
        super().__init__(report.reason)
        self.report = report


def broken(reason: str, evidence: Evidence | None = None) -> CannotTest:
    return CannotTest(TestReport(outcome=OUTCOME_FAILED, reason=reason, evidence=evidence))


def undecided(
    reason: str,
    evidence: Evidence | None = None,
    *,
    retryable: bool = False,
    counts_as_zero: bool = False,
) -> CannotTest:
    """`counts_as_zero` is for what the program could have brought about."""
    report = TestReport(outcome=OUTCOME_UNSCORED, reason=reason, evidence=evidence)
    report.retryable, report.counts_as_zero = retryable, counts_as_zero
    return CannotTest(report)


def conclude(results: Sequence[TestResult]) -> TestReport:
    """One proven bug settles it, whatever else could not be decided."""
    for outcome, verb in (OUTCOME_FAILED, "failed"), (OUTCOME_UNSCORED, "has no verdict"):
        if such := [result for result in results if result.outcome == outcome]:
            such.sort(key=lambda result: not result.counts_as_zero)  # the reason should explain it
            others = f" (and {len(such) - 1} more)" if such[1:] else ""
            reason = f"'{such[0].name}' {verb}{others}: {such[0].reason}"
            is_zero = outcome == OUTCOME_UNSCORED and such[0].counts_as_zero
            return TestReport(
                outcome=outcome, reason=reason, results=results, counts_as_zero=is_zero
            )
    return TestReport(outcome=OUTCOME_PASSED, results=results)
