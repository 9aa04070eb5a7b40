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
        self._scripts_fit = False
        self._slots = asyncio.Semaphore(request.options.max_concurrent_tests or 1)

    async def run(self, tests: Sequence[Test]) -> list[TestResult]:
        fingerprint = await asyncio.to_thread(changes.fingerprint, self._program.files)
        self._scripts_fit = fingerprint in self._request.plan.scripted_fingerprints
        cases = [Case(test) for test in tests]
        firsts = await together(self._in_slot(self._without_model(case)) for case in cases)
        results = await self._all_confirmed(cases, firsts)
        remaining = [test for test, first in zip(tests, firsts, strict=True) if not first]
        if remaining and not self._is_decided(results):
            results += await self._by_model(remaining)
        return results

    def _is_decided(self, results: Sequence[TestResult]) -> bool:
        return self._request.stop_at_failure and any(r.outcome == OUTCOME_FAILED for r in results)

    async def _all_confirmed(
        self, cases: Sequence[Case], firsts: Sequence[TestResult | None]
    ) -> list[TestResult]:
        """Once the program's outcome is decided, further failures are dropped unconfirmed."""
        await self._program.check_alive(_DIED)
        results: list[TestResult] = []
        for case, first in zip(cases, firsts, strict=True):
            if first and not (first.outcome == OUTCOME_FAILED and self._is_decided(results)):
                results.append(await self._confirmed(case, first))
        return results

    async def _without_model(self, case: Case) -> TestResult | None:
        """Tries a replay or the browser script. Returns None if the tester agent must take over."""
        test = case.test.browser
        is_final = bool(test.script) and (self._scripts_fit or test.exact)
        model_may_take_over = bool(self._tester_agent and test.check) and not is_final
        if model_may_take_over and test.per_control:
            return None  # no browser script knows the controls that this program has added
        if not is_final and case.name in self._request.recordings:
            replay = await self._replayed(case)
            if replay or model_may_take_over:
                return replay
        if not test.script:
            return None if model_may_take_over else case.result(METHOD_UNSPECIFIED, _NO_MODEL)
        result = await self._tries.play(case, test.script, METHOD_SCRIPT, confirming=False)
        return None if model_may_take_over and result.outcome != OUTCOME_PASSED else result

    async def _replayed(self, case: Case) -> TestResult | None:
        """Only a replay that passes is a verdict. One that fails may just not fit the program."""
        recording = self._request.recordings[case.name]
        replay = await self._tries.play(case, recording.steps, METHOD_REPLAY, confirming=False)
        replay.recording.CopyFrom(recording)
        return replay if replay.outcome == OUTCOME_PASSED else None

    async def _by_model(self, tests: Sequence[Test]) -> list[TestResult]:
        tester_agent = self._tester_agent
        assert tester_agent
        results = await self._discover(tests, tester_agent)
        undiscovered = {result.test for result in results}
        # If no control was found, the test runs once, so that it can show that one is missing.
        cases = [
            Case(test, control)
            for test in tests
            if test.name not in undiscovered
            for control in tester_agent.found(test.browser.per_control).controls or [""]
        ]
        while cases and not self._is_decided(results):
            progress(f"the tester is carrying out {plural(len(cases), 'check')}")
            firsts = await self._until_a_failure(cases, tester_agent)
            results += await self._all_confirmed(cases, firsts)
            cases = [case for case, first in zip(cases, firsts, strict=True) if not first]
        return results

    async def _discover(self, tests: Sequence[Test], tester_agent: TesterAgent) -> list[TestResult]:
        """Returns a result for each test that cannot run because discovery did not finish."""
        if not (per_control := [test for test in tests if test.browser.per_control]):
            return []
        progress("discovering the controls")
        states = list(dict.fromkeys(test.browser.per_control for test in per_control))
        for _ in range(2):
            if not (problem := await self._tries.discover(states, tester_agent)):
                return []
        reason = f"while looking for the controls, {problem}"
        results = [Case(test).result(METHOD_MODEL, reason) for test in per_control]
        for result in results:
            result.counts_as_zero = tester_agent.can_continue  # the page may be at fault
        return results

    async def _until_a_failure(
        self, cases: Sequence[Case], tester_agent: TesterAgent
    ) -> list[TestResult | None]:
        """Begins no further case after a failure that may decide the outcome."""
        ended: list[TestResult] = []

        async def try_once(case: Case) -> TestResult | None:
            if self._is_decided(ended):
                return None
            result = await self._replayed(case) if self._covers(case, tester_agent) else None
            ended.append(result or await self._run_with_model(case, tester_agent))
            return ended[-1]

        return await together(self._in_slot(try_once(case)) for case in cases)

    def _covers(self, case: Case, tester_agent: TesterAgent) -> bool:
        """Whether a control's recording looks at every place where this program shows the state."""
        recording = self._request.recordings.get(case.name) if case.control else None
        places = tester_agent.found(case.test.browser.per_control).places
        return bool(recording and places and set(places) <= set(recording.places))

    async def _run_with_model(
        self, case: Case, tester_agent: TesterAgent, confirming: bool = False
    ) -> TestResult:
        result = await self._tries.run_with_model(case, tester_agent, confirming)
        if result.outcome == OUTCOME_UNSCORED and tester_agent.can_continue:
            return await self._tries.run_with_model(case, tester_agent, confirming)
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
                result = await self._second_opinion(case, self._tester_agent)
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

    async def _second_opinion(self, case: Case, tester_agent: TesterAgent) -> TestResult:
        result = await self._run_with_model(case, tester_agent, confirming=True)
        if result.outcome == OUTCOME_PASSED:  # the two opinions differ, so a third decides
            await self._program.start()
            result = await self._run_with_model(case, tester_agent, confirming=True)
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
