"""Decides each browser test by the cheapest means that can be trusted on this program."""

import asyncio
import contextlib
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from proctor import changes
from proctor.display import plural
from proctor.rpc.steps import progress
from proctor.tasks import together
from proctor.tester.browser.tries import CONFIRMING_TRIES, Case, Tries, is_on_any_interface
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
_MAY_NOT_FIT = "its script was written for another interface; with --tester, a model takes over"


class BrowserTests:
    def __init__(
        self, request: TestProgramRequest, tries: Tries, examiner: TesterAgent | None
    ) -> None:
        self._request, self._tries, self._examiner = request, tries, examiner
        self._program = tries.program
        fingerprint = changes.fingerprint(self._program.files)
        self._scripts_fit = fingerprint in request.plan.scripted_fingerprints
        self._places = asyncio.Semaphore(request.options.max_concurrent_tests or 1)

    async def run(self, tests: Sequence[Test]) -> list[TestResult]:
        firsts = await together(self._in_turn(self._without_model(Case(test))) for test in tests)
        found = [(Case(test), first) for test, first in zip(tests, firsts, strict=True) if first]
        await self._program.check_alive(_DIED)
        if left := [test for test, first in zip(tests, firsts, strict=True) if not first]:
            found += await self._by_model(left)
            await self._program.check_alive(_DIED)
        return [await self._confirmed(case, first) for case, first in found]

    async def _without_model(self, case: Case) -> TestResult | None:
        """None leaves it to the model."""
        test = case.test.browser
        is_final = bool(test.script) and (self._scripts_fit or test.exact)
        model_may_take_over = bool(self._examiner and test.check) and not is_final
        if model_may_take_over and test.per_control:
            return None  # no script knows the controls that this program has added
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
        examiner = self._examiner
        assert examiner
        hindrance, is_the_pages = "", False
        if states := list(dict.fromkeys(filter(None, (t.browser.per_control for t in tests)))):
            progress("discovering the controls")
            if await self._tries.discover(states, examiner):
                hindrance = await self._tries.discover(states, examiner)
                is_the_pages = examiner.can_go_on

        async def examine(case: Case) -> tuple[Case, TestResult]:
            if hindrance and case.test.browser.per_control:
                result = case.result(METHOD_MODEL, f"in discovery, {hindrance}")
                result.counts_as_zero = is_the_pages
                return case, result
            return case, await self._in_turn(self._examine(case, examiner))

        # With no control found, the test as a whole must show that one is missing.
        cases = [
            Case(test, control)
            for test in tests
            for control in examiner.controls_of(test.browser.per_control) or [""]
        ]
        progress(f"the tester carries out {plural(len(cases), 'check')}")
        return await together(map(examine, cases))

    async def _examine(
        self, case: Case, examiner: TesterAgent, suspicion: TestResult | None = None
    ) -> TestResult:
        result = await self._tries.examine(case, examiner, suspicion)
        if result.outcome == OUTCOME_UNSCORED and examiner.can_go_on:
            return await self._tries.examine(case, examiner, suspicion)
        return result

    async def _confirmed(self, case: Case, first: TestResult) -> TestResult:
        """A busy machine, what another test left on the server, or a model's mistake can fail a
        sound program. So a failure counts once it recurs alone, on an app that has just started."""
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
        elif second.outcome == OUTCOME_FAILED and not (is_final or is_on_any_interface(second)):
            second.outcome, second.reason = OUTCOME_UNSCORED, f"{_MAY_NOT_FIT} ({second.reason})"
        return second

    async def _repeated(self, case: Case, first: TestResult) -> TestResult:
        """Playwright's time limits run on through a pause, so a failure that met one is void."""
        for _ in range(CONFIRMING_TRIES):
            await self._program.start()
            watch = awake.Stopwatch()
            if self._examiner and first.method == METHOD_MODEL:
                result = await self._second_opinion(case, self._examiner, first)
            else:
                script = case.test.browser.script
                result = await self._tries.play(case, script, METHOD_SCRIPT, confirming=True)
            if result.outcome == OUTCOME_PASSED or not watch.was_interrupted:
                await self._program.check_alive(_DIED)
                return result
        result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, True  # a page can starve us
        result.reason = f"{PAUSED} ({result.reason})"
        return result

    async def _second_opinion(
        self, case: Case, examiner: TesterAgent, first: TestResult
    ) -> TestResult:
        result = await self._examine(case, examiner, suspicion=first)
        if result.outcome == OUTCOME_PASSED:  # one against one
            await self._program.start()
            result = await self._examine(case, examiner, suspicion=first)
        if result.outcome == OUTCOME_FAILED and result.recording.steps:
            await self._program.start()
            again = await self._tries.play(case, result.recording.steps, METHOD_REPLAY, False)
            if again.outcome == OUTCOME_PASSED:
                result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, True
                result.reason = f"its steps pass when they are replayed: {result.reason}"
        return result

    async def _in_turn(self, job: Coroutine[Any, Any, T]) -> T:
        with contextlib.closing(job):
            async with self._places:
                return await job
