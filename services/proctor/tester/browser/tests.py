"""Runs each browser test by the cheapest method that can be trusted on this program."""

import asyncio
import contextlib
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from proctor import changes
from proctor.display import plural
from proctor.rpc.steps import progress
from proctor.tasks import together
from proctor.tester.browser.tries import CONFIRMING_TRIES, Case, Tries, is_independent_of_interface
from proctor.tester.model.agent import TesterAgent
from proctor.tester.verdicts import PAUSED
from proctor.v1.benchmark_pb2 import STAGE_FEATURE, Test
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    METHOD_MODEL,
    METHOD_REPLAY,
    METHOD_SCRIPT,
    METHOD_UNSPECIFIED,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    TestResult,
)
from proctor_supervisor import awake

T = TypeVar("T")
_DIED = "crashed while it was tested"
_NO_MODEL = "it has no script, and no model to carry out its check; name one with --tester"
_MAY_NOT_FIT = (
    "its browser script was written for another program's interface; "
    "name a model with --tester to carry out the check instead"
)


class BrowserTests:
    def __init__(
        self, request: TestProgramRequest, tries: Tries, tester_agent: TesterAgent | None
    ) -> None:
        self._request, self._tries, self._tester_agent = request, tries, tester_agent
        self._program = tries.program
        fingerprint = changes.fingerprint(self._program.files)
        self._scripts_fit = fingerprint in request.plan.scripted_fingerprints
        self._slots = asyncio.Semaphore(request.options.max_concurrent_tests or 1)

    async def run(self, tests: Sequence[Test]) -> list[TestResult]:
        first_results = await together(
            self._in_slot(self._without_model(Case(test))) for test in tests
        )
        found = [
            (Case(test), first) for test, first in zip(tests, first_results, strict=True) if first
        ]
        await self._program.check_alive(_DIED)
        if remaining := [
            test for test, first in zip(tests, first_results, strict=True) if not first
        ]:
            found += await self._by_model(remaining)
            await self._program.check_alive(_DIED)
        return [await self._confirmed(case, first) for case, first in found]

    async def _without_model(self, case: Case) -> TestResult | None:
        """Tries a replay or the browser script. Returns None if the tester agent must take over."""
        test = case.test.browser
        is_final = bool(test.script) and (self._scripts_fit or test.exact)
        model_may_take_over = bool(self._tester_agent and test.check) and not is_final
        if model_may_take_over and test.per_control:
            return None  # no browser script knows the controls that this program has added
        if not is_final and (recording := self._request.recordings.get(case.test.name)):
            replay = await self._tries.play(case, recording.steps, METHOD_REPLAY, confirming=False)
            if replay.outcome == OUTCOME_PASSED:
                replay.recording.CopyFrom(recording)
                return replay
            if model_may_take_over:
                return None
        if not test.script:
            return None if model_may_take_over else case.result(METHOD_UNSPECIFIED, _NO_MODEL)
        result = await self._tries.play(case, test.script, METHOD_SCRIPT, confirming=False)
        return None if model_may_take_over and result.outcome != OUTCOME_PASSED else result

    async def _by_model(self, tests: Sequence[Test]) -> list[tuple[Case, TestResult]]:
        tester_agent = self._tester_agent
        assert tester_agent
        problem, page_may_be_at_fault = "", False
        if states := list(dict.fromkeys(filter(None, (t.browser.per_control for t in tests)))):
            progress("discovering the controls")
            if await self._tries.discover(states, tester_agent):
                problem = await self._tries.discover(states, tester_agent)
                page_may_be_at_fault = tester_agent.can_continue

        async def run_with_model(case: Case) -> tuple[Case, TestResult]:
            if problem and case.test.browser.per_control:
                result = case.result(METHOD_MODEL, f"while looking for the controls, {problem}")
                result.counts_as_zero = page_may_be_at_fault
                return case, result
            return case, await self._in_slot(self._run_with_model(case, tester_agent))

        # If no control was found, the test runs once, so that it can show that one is missing.
        cases = [
            Case(test, control)
            for test in tests
            for control in tester_agent.controls_of(test.browser.per_control) or [""]
        ]
        progress(f"the tester is carrying out {plural(len(cases), 'check')}")
        return await together(map(run_with_model, cases))

    async def _run_with_model(
        self, case: Case, tester_agent: TesterAgent, suspicion: TestResult | None = None
    ) -> TestResult:
        result = await self._tries.run_with_model(case, tester_agent, suspicion)
        if result.outcome == OUTCOME_UNSCORED and tester_agent.can_continue:
            return await self._tries.run_with_model(case, tester_agent, suspicion)
        return result

    async def _confirmed(self, case: Case, first: TestResult) -> TestResult:
        """Counts a failure only if it recurs when the test runs alone on a restarted app.

        A correct program can fail because of a busy machine, state that another test left on the
        server, or a model's mistake.
        """
        if first.outcome != OUTCOME_FAILED:
            return first
        test = case.test.browser
        is_final = first.method == METHOD_MODEL or self._scripts_fit or test.exact
        is_expected = self._request.lacks_feature and first.stage == STAGE_FEATURE
        if is_expected and is_final and first.method == METHOD_SCRIPT:
            return first
        progress(f"repeating '{first.name}'")
        second = await self._repeated(case, first)
        if second.outcome == OUTCOME_PASSED:
            second.reason = f"passed on a second try, after: {first.reason}"
        elif second.outcome == OUTCOME_UNSCORED and second.method == METHOD_MODEL:
            second.reason += f" (while it checked this failure: {first.reason})"
        elif second.outcome == OUTCOME_FAILED and not (
            is_final or is_independent_of_interface(second)
        ):
            second.outcome, second.reason = OUTCOME_UNSCORED, f"{_MAY_NOT_FIT} ({second.reason})"
        return second

    async def _repeated(self, case: Case, first: TestResult) -> TestResult:
        """Repeats a failed test. Playwright's timeouts keep running while Proctor is paused, so a
        failure during a pause does not count."""
        for _ in range(CONFIRMING_TRIES):
            await self._program.start()
            watch = awake.Stopwatch()
            if self._tester_agent and first.method == METHOD_MODEL:
                result = await self._second_opinion(case, self._tester_agent, first)
            else:
                script = case.test.browser.script
                result = await self._tries.play(case, script, METHOD_SCRIPT, confirming=True)
            if result.outcome == OUTCOME_PASSED or not watch.was_interrupted:
                await self._program.check_alive(_DIED)
                return result
        # A page can cause a pause by starving the tester of CPU, so this counts as zero.
        result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, True
        result.reason = f"{PAUSED} ({result.reason})"
        return result

    async def _second_opinion(
        self, case: Case, tester_agent: TesterAgent, first: TestResult
    ) -> TestResult:
        result = await self._run_with_model(case, tester_agent, suspicion=first)
        if result.outcome == OUTCOME_PASSED:  # the two opinions differ, so a third decides
            await self._program.start()
            result = await self._run_with_model(case, tester_agent, suspicion=first)
        if result.outcome == OUTCOME_FAILED and result.recording.steps:
            await self._program.start()
            again = await self._tries.play(case, result.recording.steps, METHOD_REPLAY, False)
            if again.outcome == OUTCOME_PASSED:
                result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, True
                result.reason = f"its steps pass when they are replayed: {result.reason}"
        return result

    async def _in_slot(self, job: Coroutine[Any, Any, T]) -> T:
        with contextlib.closing(job):
            async with self._slots:
                return await job
