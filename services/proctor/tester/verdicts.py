"""Combines the results of tests into a verdict on the program."""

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
    """Testing ended early. `report` holds the outcome."""

    def __init__(self, report: TestReport) -> None:
        super().__init__(report.reason)
        self.report = report


def failed(reason: str, evidence: Evidence | None = None) -> CannotTest:
    return CannotTest(TestReport(outcome=OUTCOME_FAILED, reason=reason, evidence=evidence))


def unscored(
    reason: str,
    evidence: Evidence | None = None,
    *,
    retryable: bool = False,
    counts_as_zero: bool = False,
) -> CannotTest:
    """Set `counts_as_zero` if the program could have caused the problem."""
    report = TestReport(outcome=OUTCOME_UNSCORED, reason=reason, evidence=evidence)
    report.retryable, report.counts_as_zero = retryable, counts_as_zero
    return CannotTest(report)


def conclude(results: Sequence[TestResult]) -> TestReport:
    """One failed test fails the program, even if other tests have no verdict."""
    for outcome, verb in (OUTCOME_FAILED, "failed"), (OUTCOME_UNSCORED, "has no verdict"):
        if matching := [result for result in results if result.outcome == outcome]:
            # A result that counts as zero comes first, so that the reason explains the zero.
            matching.sort(key=lambda result: not result.counts_as_zero)
            others = f" (and {len(matching) - 1} more)" if matching[1:] else ""
            reason = f"'{matching[0].name}' {verb}{others}: {matching[0].reason}"
            is_zero = outcome == OUTCOME_UNSCORED and matching[0].counts_as_zero
            return TestReport(
                outcome=outcome, reason=reason, results=results, counts_as_zero=is_zero
            )
    return TestReport(outcome=OUTCOME_PASSED, results=results)
