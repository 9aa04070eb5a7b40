"""The outcome and points of an attempt, and the outcome and score of a program."""

import asyncio

from proctor import changes
from proctor.display import plural
from proctor.kinds.evolvability.points import mean_points, points_by_feature
from proctor.messages import charged
from proctor.rpc.server import Context
from proctor.scorer.answers import copy_spend
from proctor.scorer.context import ScorerContext
from proctor.stats.counting import counts
from proctor.v1.benchmark_pb2 import STAGE_FEATURE
from proctor.v1.scorer_pb2 import ScoreAttemptRequest, ScoreProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    SPECIMEN_BUGGY,
    SPECIMEN_UNCHANGED,
    Attempt,
    Outcome,
    TestReport,
    Trial,
)

Verdict = tuple[Outcome.ValueType, str]
_MAX_FILES_LISTED = 500  # the stored diff still covers every file


class EvolvabilityScorer:
    def __init__(self, scorer: ScorerContext) -> None:
        self._artifacts = scorer.artifacts

    async def score_attempt(self, request: ScoreAttemptRequest, context: Context) -> Attempt:
        attempt = request.attempt
        if request.HasField("broken"):
            score_after_break(attempt, request.broken)
            return attempt
        if attempt.build.workspace_digest and attempt.build.outcome != OUTCOME_UNSCORED:
            before = await self._artifacts.get_files(request.before_digest)
            after = await self._artifacts.get_files(attempt.build.workspace_digest)
            change, diff = await asyncio.to_thread(changes.measure, before, after)
            change.diff_digest = await self._artifacts.put(diff.encode())
            if change.files[_MAX_FILES_LISTED:]:
                change.files.sort(key=lambda file: not file.charge_reason)
                del change.files[_MAX_FILES_LISTED:]
            attempt.change.CopyFrom(change)
        score_attempt(attempt, request.max_points)
        return attempt

    async def score_program(self, request: ScoreProgramRequest, context: Context) -> Trial:
        score_program(request.trial, request.test_only, request.refactored)
        return request.trial


def score_attempt(attempt: Attempt, max_points: int) -> None:
    attempt.outcome, attempt.reason = _attempt_verdict(attempt)
    # The program is not to blame if an extender breaks, so only the tests can force a zero.
    attempt.counts_as_zero = attempt.outcome == OUTCOME_UNSCORED and _counts_as_zero(attempt.tests)
    if attempt.HasField("change"):
        attempt.lines_changed = attempt.change.lines_changed
        attempt.lines_charged = charged(attempt.change)
    if attempt.outcome == OUTCOME_PASSED:
        attempt.points = max(0, max_points - attempt.lines_charged)
    elif attempt.outcome == OUTCOME_FAILED:
        attempt.points = 0


def score_after_break(attempt: Attempt, broken: Attempt) -> None:
    """A feature that was never reached shares the fate of the one that broke the chain."""
    attempt.outcome, attempt.counts_as_zero = broken.outcome, broken.counts_as_zero
    if broken.outcome == OUTCOME_FAILED:
        attempt.points, attempt.reason = 0, f"not tried, since feature {broken.update} failed"
    else:
        attempt.reason = f"not tried, since feature {broken.update} has no verdict"


def score_program(trial: Trial, test_only: bool, refactored: bool = False) -> None:
    trial.outcome, trial.reason = _program_verdict(trial, refactored)
    if trial.specimen and trial.tests.results:
        trial.outcome, trial.reason = _specimen_verdict(trial)
    trial.transcript_digest = trial.build.transcript_digest
    copy_spend(trial, trial.build.spend)
    parts: list[Trial | Attempt] = [trial, *trial.attempts]
    trial.abandoned_cost_usd = sum(
        part.build.abandoned_cost_usd + part.tests.abandoned_cost_usd for part in parts
    )
    if test_only:
        return
    if trial.outcome == OUTCOME_PASSED:
        trial.outcome, trial.reason = _extension_verdict(trial)
    scored = [attempt.points for attempt in trial.attempts if counts(attempt)]
    if trial.outcome != OUTCOME_UNSCORED:
        trial.score = mean_points(trial.attempts) or 0
    else:
        trial.counts_as_zero = (
            trial.build.counts_as_zero
            or _counts_as_zero(trial.tests)
            or any(attempt.counts_as_zero for attempt in trial.attempts)
        )
    trial.score_if_unscored_were_zero = sum(scored) / len(trial.attempts) if scored else 0


def _counts_as_zero(tests: TestReport) -> bool:
    return tests.outcome == OUTCOME_UNSCORED and tests.counts_as_zero


def _attempt_verdict(attempt: Attempt) -> Verdict:
    build = attempt.build
    if build.outcome == OUTCOME_UNSCORED:
        return OUTCOME_UNSCORED, build.reason
    if not build.workspace_digest:
        return OUTCOME_FAILED, f"the extender {build.reason}"
    outcome, reason = _verdict_of_tests(attempt)
    if reason and build.reason:
        reason += f" (the extender {build.reason})"
    return outcome, reason


def _program_verdict(trial: Trial, refactored: bool) -> Verdict:
    if trial.HasField("build"):
        if trial.build.outcome == OUTCOME_UNSCORED:
            return OUTCOME_UNSCORED, trial.build.reason
        if trial.build.outcome == OUTCOME_FAILED:
            return OUTCOME_FAILED, f"the agent {trial.build.reason}"
        if not (trial.build.changed or refactored):
            return OUTCOME_FAILED, "the agent wrote no files"
    return _verdict_of_tests(trial)


def _specimen_verdict(trial: Trial) -> Verdict:
    """Returns PASSED if the tests gave the verdict that is known to be correct for the program."""
    tests = trial.tests
    if trial.specimen == SPECIMEN_BUGGY and tests.outcome != OUTCOME_UNSCORED:
        return _catch_verdict(trial)
    if trial.specimen != SPECIMEN_UNCHANGED:
        return tests.outcome, tests.reason
    failed = {result.test for result in tests.results if result.outcome == OUTCOME_FAILED}
    undecided = []
    for result in tests.results:
        if result.stage != STAGE_FEATURE and result.outcome == OUTCOME_FAILED:
            return OUTCOME_FAILED, f"'{result.name}' failed: {result.reason}"
        if result.test not in failed and result.outcome == OUTCOME_UNSCORED:
            undecided.append(result)
    for result in tests.results:
        has_passed = result.test not in failed | {each.test for each in undecided}
        if result.stage == STAGE_FEATURE and has_passed:
            return OUTCOME_FAILED, f"'{result.test}' passes without the feature"
    for result in undecided:
        return OUTCOME_UNSCORED, f"'{result.name}' has no verdict: {result.reason}"
    return OUTCOME_PASSED, ""


def _catch_verdict(trial: Trial) -> Verdict:
    if trial.tests.outcome == OUTCOME_PASSED:
        return OUTCOME_FAILED, "no test caught the bug"
    results, wanted = trial.tests.results, trial.should_fail
    own = [result for result in results if not wanted or result.test in wanted]
    if any(result.outcome == OUTCOME_FAILED for result in own):
        return OUTCOME_PASSED, ""
    for result in own:
        if result.outcome == OUTCOME_UNSCORED:
            return OUTCOME_UNSCORED, f"'{result.name}' has no verdict: {result.reason}"
    names = " or ".join(f"'{name}'" for name in wanted)
    return OUTCOME_FAILED, f"{names} should find the bug, but only {trial.tests.reason}"


def _verdict_of_tests(tested: Trial | Attempt) -> Verdict:
    if not tested.tests.outcome:
        return OUTCOME_UNSCORED, "it was not tested"
    return tested.tests.outcome, tested.tests.reason


def _extension_verdict(trial: Trial) -> Verdict:
    """An attempt works if it does so at the last feature."""
    last = max((attempt.update for attempt in trial.attempts), default=0)
    outcomes = [attempt.outcome for attempt in trial.attempts if attempt.update == last]
    if OUTCOME_PASSED in outcomes:
        return OUTCOME_PASSED, ""
    if (failed := outcomes.count(OUTCOME_FAILED)) and mean_points(trial.attempts) is not None:
        works = f"adds all {last} features" if last > 1 else "works"
        return OUTCOME_FAILED, f"no attempt {works}: {plural(failed, 'attempt')} failed"
    unscored = [attempt for attempt in trial.attempts if attempt.outcome == OUTCOME_UNSCORED]
    first = max(unscored, key=lambda attempt: attempt.counts_as_zero, default=None)
    cause = first.reason if first else "there were none"
    where = f" at feature {len(points_by_feature(trial.attempts)) + 1}" if last > 1 else ""
    return OUTCOME_UNSCORED, f"no attempt could be scored{where}: {cause}"
