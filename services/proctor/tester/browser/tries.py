"""Runs one try of a browser test in a fresh context, and decides who caused a failure."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from playwright.async_api import Browser, Error

from proctor.display import one_line, with_cause
from proctor.gateway.outages import is_listed, refusal
from proctor.gateway.proxy import Proxy
from proctor.rpc.artifacts import Artifacts
from proctor.sandboxes.sandbox import Sandbox
from proctor.tester.browser import steps
from proctor.tester.browser.descriptions import describe, describe_failure, summarize_error
from proctor.tester.browser.reproduction import as_benchmark
from proctor.tester.browser.visit import BrowserLost, Visit, visiting
from proctor.tester.model.agent import TesterAgent
from proctor.tester.model.browser_tools import BrowserTools
from proctor.tester.program.app import Program
from proctor.tester.verdicts import PAUSED, failed, unscored
from proctor.v1.benchmark_pb2 import BrowserStep, Test
from proctor.v1.trial_pb2 import (
    METHOD_MODEL,
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    Method,
    TestResult,
)
from proctor_supervisor import awake

CONFIRMING_TRIES = 3  # a try that a pause interrupts cannot confirm a failure
_STEP_SECONDS = 5
_RENDER_SECONDS = 20
_CRASHES = "its page crashes the browser's tab"
_DOES_NOT_COMPILE = "the program does not compile"


@dataclass(frozen=True)
class Case:
    """A browser test, or the part of one that covers a single control."""

    test: Test
    control: str = ""

    @property
    def name(self) -> str:
        return self.test.name + (f" [{self.control}]" if self.control else "")

    def result(self, method: Method.ValueType, reason: str = "") -> TestResult:
        return TestResult(
            name=self.name,
            test=self.test.name,
            stage=self.test.stage,
            method=method,
            outcome=OUTCOME_UNSCORED if reason else OUTCOME_PASSED,
            reason=reason,
        )


@dataclass
class Tries:
    browser: Browser
    sandbox: Sandbox  # the browser's
    proxy: Proxy
    url: str
    artifacts: Artifacts
    program: Program

    async def check_front_page(self, seconds: float) -> None:
        """Fails a program whose front page is broken or blank, whatever its design."""
        # A dev server may prepare its dependencies on the first visit, and reload in the middle.
        for confirming in (False, *[True] * CONFIRMING_TRIES):
            watch = awake.Stopwatch()
            async with visiting(self.browser, self.sandbox, traced=confirming) as visit:
                if not (fault := await self._front_page_fault(visit, seconds)):
                    return
                self._check_browser()
                await self.program.check_alive("does not start")
                if confirming and not watch.was_interrupted:
                    evidence = await visit.evidence(self.artifacts)
                    fault = _CRASHES if visit.crashed else fault
                    if problem := self._blocked_scripts(visit.code_hosts):
                        raise unscored(f"{fault}, and {problem}", evidence, counts_as_zero=True)
                    raise failed(f"the program does not start: {fault}", evidence)
        raise unscored(PAUSED, retryable=True, counts_as_zero=True)

    async def play(
        self, case: Case, script: Sequence[BrowserStep], method: Method.ValueType, confirming: bool
    ) -> TestResult:
        result, limit = case.result(method), case.test.timeout_seconds
        done: list[BrowserStep] = []
        async with self._trying(case, result, done, confirming) as visit:
            visit.notes_texts = any(step.assertion.new for step in script)
            try:
                async with awake.timeout(limit):
                    await self._open(visit)
                    for step in script:
                        done.append(step)
                        result.steps.append(one_line(describe(step)))
                        await steps.perform(visit, step, _STEP_SECONDS * 1000)
            except TimeoutError:
                _fail(result, done, f"the test reached its time limit of {limit:g} s")
            except (AssertionError, Error) as error:
                _fail(result, done, summarize_error(error))
        return result

    async def run_with_model(
        self, case: Case, tester_agent: TesterAgent, confirming: bool
    ) -> TestResult:
        result = case.result(METHOD_MODEL)
        done: list[BrowserStep] = []
        async with self._trying(case, result, done, confirming) as visit:
            visit.notes_texts = True
            try:
                await self._open(visit)
            except (AssertionError, Error) as error:
                _fail(result, done, summarize_error(error))
            else:
                tools = BrowserTools(visit, self.artifacts, _STEP_SECONDS, result, done)
                await tester_agent.carry_out(case.test.browser, case.control, confirming, tools)
                # A page can mislead the model, but it cannot cause a provider's outage.
                result.counts_as_zero = (
                    result.outcome == OUTCOME_UNSCORED and tester_agent.can_continue
                )
        return result

    async def discover(self, states: Sequence[str], tester_agent: TesterAgent) -> str:
        """Has the tester agent find the controls. Returns why it did not finish, or ""."""
        async with visiting(self.browser, self.sandbox, traced=False) as visit:
            with contextlib.suppress(AssertionError, Error):  # the model will see the broken page
                await self._open(visit)
            tools = BrowserTools(visit, self.artifacts, _STEP_SECONDS, TestResult(), [])
            problem = await tester_agent.discover(states, tools)
        self._check_browser()
        return problem

    @contextlib.asynccontextmanager
    async def _trying(
        self, case: Case, result: TestResult, done: list[BrowserStep], confirming: bool
    ) -> AsyncIterator[Visit]:
        started = awake.now()
        result.steps.append("open the page")
        async with visiting(self.browser, self.sandbox, traced=confirming) as visit:
            visit.step_log = result.steps
            yield visit
            result.duration_seconds = awake.now() - started
            if result.outcome == OUTCOME_PASSED:
                return
            self._check_browser()
            if visit.crashed:
                result.outcome, result.reason = OUTCOME_FAILED, f"{_CRASHES} ({result.steps[-1]})"
                result.counts_as_zero = False
            if confirming:
                result.evidence.CopyFrom(await visit.evidence(self.artifacts))
                result.evidence.script = as_benchmark(case.test, result, done, self.program.app)
            if confirming and result.outcome == OUTCOME_FAILED and not visit.crashed:
                await self._assign_fault(visit, result)

    async def _open(self, visit: Visit) -> None:
        await visit.page.goto(self.url, timeout=self.program.app.start_timeout_seconds * 1000)
        # Before the first render, "no task is shown" would hold for any app.
        if not await visit.shows_something(_RENDER_SECONDS):
            raise AssertionError("it stays blank")

    async def _front_page_fault(self, visit: Visit, seconds: float) -> str:
        try:
            response = await visit.page.goto(self.url, timeout=seconds * 1000)
        except Error as error:
            return f"its page does not load: {summarize_error(error)}"
        if response and not response.ok:
            return f"its page answers {response.status} {response.status_text}"
        shown = await visit.shows_something(2)
        if not shown and not visit.uncaught:
            shown = await visit.shows_something(min(seconds, _RENDER_SECONDS))
        if message := await visit.compile_error():
            return f"it does not compile: {message}"
        return "" if shown else with_cause("its page stays blank", "".join(visit.uncaught))

    async def _assign_fault(self, visit: Visit, result: TestResult) -> None:
        if problem := self._blocked_scripts(await visit.needed_hosts()):
            result.outcome, result.reason = OUTCOME_UNSCORED, f"{problem} ({result.reason})"
            result.counts_as_zero = True
        elif message := await visit.compile_error():
            result.reason = f"{_DOES_NOT_COMPILE}: {message}"

    def _blocked_scripts(self, needed: set[str]) -> str:
        """Names the `needed` hosts that the proxy refused, or returns "".

        A page cannot be judged without its code. Raises CannotTest if one of the hosts is down.
        """
        if down := needed & self.proxy.unreachable:
            is_verified = any(is_listed(host, self.proxy.egress) for host in down)
            reason = f"the page needs {', '.join(sorted(down))}, which is down"
            raise unscored(reason, retryable=True, counts_as_zero=not is_verified)
        refused = needed & self.proxy.refused
        return f"the page's scripts at {refusal(refused)}" if refused else ""

    def _check_browser(self) -> None:
        if not self.browser.is_connected():
            raise BrowserLost("Chromium crashed")


def is_independent_of_interface(failure: TestResult) -> bool:
    return failure.reason.startswith((_CRASHES, _DOES_NOT_COMPILE))


def _fail(result: TestResult, steps_begun: Sequence[BrowserStep], cause: str) -> None:
    result.outcome = OUTCOME_FAILED
    if steps_begun:
        result.reason = describe_failure(steps_begun[-1], cause)
    else:
        result.reason = f"could not open the page: {cause}"
