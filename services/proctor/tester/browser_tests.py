"""Browser tests of a running app, and when a failure is the program's."""

import asyncio
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

from playwright.async_api import Browser, Error

from proctor.display import one_line, with_cause
from proctor.errors import ProctorError
from proctor.gateway.outages import refusal
from proctor.gateway.proxy import Proxy
from proctor.rpc.artifacts import Artifacts
from proctor.tasks import together
from proctor.tester import steps
from proctor.tester.app import Program
from proctor.tester.verdicts import broken, undecided
from proctor.tester.visit import Visit, visiting
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.trial_pb2 import OUTCOME_FAILED, OUTCOME_PASSED, OUTCOME_UNSCORED, TestResult

_STEP_SECONDS = 5
_RENDER_SECONDS = 20
_DIED = "crashed while it was tested"
_CRASHES = "its page crashes the browser's tab"
_NO_MODEL = "it has no script, and no model to carry out its check"
_MAY_NOT_FIT = "its script, written for another interface, failed and no model can take over"


class BrowserLost(ProctorError):
    pass


@dataclass
class BrowserTests:
    browser: Browser
    proxy: Proxy
    url: str
    artifacts: Artifacts
    program: Program
    scripts_fit: bool

    async def check_front_page(self, seconds: float) -> None:
        """A page that shows nothing is broken, whatever its interface was meant to be."""
        # A dev server may prepare its dependencies on the first visit, and reload in the middle.
        for confirming in (False, True):
            async with visiting(self.browser, traced=confirming) as visit:
                if not (fault := await self._front_page_fault(visit, seconds)):
                    return
                self._check_browser()
                await self.program.check_alive("does not start")
                if confirming:
                    evidence = await visit.evidence(self.artifacts)
                    fault = _CRASHES if visit.crashed else fault
                    if hindrance := self._hindrance(visit.code_hosts):
                        raise undecided(f"{fault}, and {hindrance}", evidence)
                    raise broken(f"the program does not start: {fault}", evidence)

    async def run(self, tests: Sequence[Test], at_once: int) -> list[TestResult]:
        places = asyncio.Semaphore(at_once)

        async def first_try(test: Test) -> TestResult:
            async with places:
                return await self._try(test, confirming=False)

        results = await together(map(first_try, tests))
        await self.program.check_alive(_DIED)
        # A busy machine, or what another test left on the server, can fail a sound program.
        # So a failure counts once it recurs alone, on an app that has just started.
        for index, (test, first) in enumerate(zip(tests, results, strict=True)):
            if first.outcome == OUTCOME_FAILED:
                await self.program.start()
                results[index] = await self._try(test, confirming=True)
                await self.program.check_alive(_DIED)
                if results[index].outcome == OUTCOME_PASSED:
                    results[index].reason = f"passed on a second try, after: {first.reason}"
        return results

    async def _front_page_fault(self, visit: Visit, seconds: float) -> str:
        try:
            response = await visit.page.goto(self.url, timeout=seconds * 1000)
        except Error as error:
            return f"its page does not load: {_gist(error)}"
        if response and not response.ok:
            return f"its page answers {response.status} {response.status_text}"
        shown = await visit.shows_something(2)
        if not shown and not visit.uncaught:
            shown = await visit.shows_something(min(seconds, _RENDER_SECONDS))
        if message := await visit.compile_error():
            return f"it does not compile: {message}"
        return "" if shown else with_cause("its page stays blank", "".join(visit.uncaught))

    async def _try(self, test: Test, confirming: bool) -> TestResult:
        result = TestResult(name=test.name, stage=test.stage, outcome=OUTCOME_PASSED)
        if not test.browser.script:
            result.outcome, result.reason = OUTCOME_UNSCORED, _NO_MODEL
            return result
        started = time.monotonic()
        async with visiting(self.browser, traced=confirming) as visit:
            result.reason = await self._play(test, visit, result)
            result.duration_seconds = time.monotonic() - started
            if result.reason:
                self._check_browser()
                result.outcome = OUTCOME_FAILED
                if confirming:
                    result.evidence.CopyFrom(await visit.evidence(self.artifacts))
                    await self._assign_fault(test, visit, result)
        return result

    async def _play(self, test: Test, visit: Visit, result: TestResult) -> str:
        """Returns what went wrong, if anything did."""
        result.steps.append("open the page")
        try:
            async with asyncio.timeout(test.timeout_seconds):
                await visit.page.goto(self.url, timeout=0)
                # Before the first render, "no task is shown" would hold for any app.
                if not await visit.shows_something(_RENDER_SECONDS):
                    return "the page stays blank"
                for step in test.browser.script:
                    result.steps.append(one_line(steps.describe(step)))
                    await steps.perform(visit.page, step, _STEP_SECONDS * 1000)
        except TimeoutError:
            return f"{result.steps[-1]}: the test's {test.timeout_seconds:g} s ran out"
        except (AssertionError, Error) as error:
            return f"{result.steps[-1]}: {_gist(error)}"
        return ""

    async def _assign_fault(self, test: Test, visit: Visit, result: TestResult) -> None:
        if visit.crashed:
            result.reason = f"{_CRASHES} ({result.steps[-1]})"
        elif hindrance := self._hindrance(await visit.needed_hosts()):
            result.outcome, result.reason = OUTCOME_UNSCORED, f"{hindrance} ({result.reason})"
        elif message := await visit.compile_error():
            result.reason = f"the program does not compile: {message}"
        elif not (self.scripts_fit or test.browser.exact):
            result.outcome, result.reason = OUTCOME_UNSCORED, f"{_MAY_NOT_FIT} ({result.reason})"

    def _hindrance(self, needed: set[str]) -> str:
        """Whether we kept code from the page, without which it cannot be judged."""
        if down := needed & self.proxy.unreachable:
            raise undecided(
                f"the page needs {', '.join(sorted(down))}, which is down", retryable=True
            )
        refused = needed & self.proxy.refused
        return f"the page's scripts at {refusal(refused)}" if refused else ""

    def _check_browser(self) -> None:
        if not self.browser.is_connected():
            raise BrowserLost("Chromium crashed")


def _gist(error: Exception) -> str:
    """Playwright's message, without its call log."""
    message, _, log = str(error).partition("Call log:")
    if "strict mode violation" in message:
        return "more than one element fits"
    if "element(s) not found" in message:
        return "no such element is shown"
    if re.search(r"Timeout \d+ms exceeded", message) and "waiting for" in log:
        found = "locator resolved to" in log
        return "it cannot be used" if found else "no such element is shown"
    if actual := re.search(r"Actual value: (.*)", message, re.S):
        return one_line(f"found {actual[1].partition('Error:')[0].strip() or 'nothing'}", limit=200)
    return one_line(message, limit=200)
