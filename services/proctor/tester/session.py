"""Tests one program: installs it, starts it, and runs its browser and command tests."""

from collections.abc import Sequence

from playwright.async_api import Error as PlaywrightError

from proctor.display import one_line, plural
from proctor.gateway.proxy import Proxy
from proctor.programs.cache import InstallCache
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.steps import progress
from proctor.sandboxes.sandbox import (
    MAY_BE_SELF_INFLICTED,
    OutOfMemory,
    Sandbox,
    SandboxLost,
    Unwritable,
)
from proctor.tester.browser.chromium import Chromium
from proctor.tester.browser.tests import BrowserTests
from proctor.tester.browser.tries import Tries
from proctor.tester.browser.visit import BrowserLost
from proctor.tester.command.checker import Checker
from proctor.tester.command.tests import CommandTests
from proctor.tester.model.agent import TesterAgent
from proctor.tester.program.app import Program
from proctor.tester.verdicts import CannotTest, conclude, failed, unscored
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.tester_pb2 import TestProgramRequest
from proctor.v1.trial_pb2 import (
    OUTCOME_FAILED,
    OUTCOME_PASSED,
    OUTCOME_UNSCORED,
    TestReport,
    TestResult,
)


def selected_tests(request: TestProgramRequest) -> list[Test]:
    stage = request.options.stage
    return [test for test in request.plan.tests if not stage or test.stage == stage]


class Session:
    def __init__(
        self,
        request: TestProgramRequest,
        program: Program,
        sandbox: Sandbox,
        proxy: Proxy,
        artifacts: Artifacts,
        tester_agent: TesterAgent | None,
        cache: InstallCache,
    ) -> None:
        self._request, self._plan = request, request.plan
        self._sandbox, self._proxy, self._artifacts = sandbox, proxy, artifacts
        self._program, self._tester_agent, self._cache = program, tester_agent, cache

    async def run(
        self, chromium: Chromium, browser_sandbox: Sandbox | None, checker: Checker | None
    ) -> TestReport:
        try:
            try:
                report = await self._run_tests(chromium, browser_sandbox, checker)
            except CannotTest as ended:
                report = ended.report
            if self._program.excuse and report.outcome == OUTCOME_FAILED:
                report = self._program.excuse.report  # it may have failed for lack of that step
            elif self._program.install_failure and report.outcome == OUTCOME_FAILED:
                report.reason += f" (before that, {self._program.install_failure})"
            if browser_sandbox and report.outcome == OUTCOME_FAILED:
                await browser_sandbox.sync()  # a pod that has gone silent looks like a hung page
                if browser_sandbox.loss:
                    raise browser_sandbox.loss
        except (SandboxLost, BrowserLost) as error:
            report = unscored(str(error), retryable=True).report
            report.counts_as_zero = (
                isinstance(error, MAY_BE_SELF_INFLICTED)
                or (isinstance(error, Unwritable) and self._program.has_run)
                # A page may have taken the browser past its limits.
                or bool(browser_sandbox and browser_sandbox.breach)
            )
        if isinstance(self._sandbox.loss, OutOfMemory):  # any other failure is a result of this
            report = failed("the program ran out of memory").report
        elif self._sandbox.breach and report.outcome != OUTCOME_PASSED and not self._plan.is_probe:
            report = failed(f"the program {self._sandbox.breach}").report
        report.log, report.workspace_digest = self._program.log, self._request.workspace_digest
        if self._tester_agent:
            self._tester_agent.add_usage_to(report)
        return report

    async def _run_tests(
        self, chromium: Chromium, browser_sandbox: Sandbox | None, checker: Checker | None
    ) -> TestReport:
        tests, program = selected_tests(self._request), self._program
        results: list[TestResult] = []
        progress("installing")
        await program.install(self._cache)
        if browser_sandbox:
            progress("starting the app")
            in_browser = [test for test in tests if test.HasField("browser")]
            try:
                await program.start()
                results += await self._browse(in_browser, chromium, browser_sandbox)
            finally:
                await program.stop()
        stops = self._request.stop_at_failure
        is_decided = stops and any(result.outcome == OUTCOME_FAILED for result in results)
        if not is_decided and (commands := [test for test in tests if test.command]):
            progress(f"running {plural(len(commands), 'command test')}")
            files = await self._artifacts.get_files(self._plan.files_digest)
            runner = CommandTests(files, program, self._sandbox, self._proxy, self._plan.is_probe)
            results += await runner.run(commands, checker, stops)
        for result in results if self._plan.is_probe else []:
            if result.outcome == OUTCOME_FAILED:
                # The probe may be at fault, or the program may have crashed or hung it.
                result.outcome, result.counts_as_zero = OUTCOME_UNSCORED, True
        order = [test.name for test in tests]
        report = conclude(sorted(results, key=lambda result: order.index(result.test)))
        tested = {result.test for result in results}
        report.skipped_tests.extend(name for name in order if name not in tested)
        return report

    async def _browse(
        self, tests: Sequence[Test], chromium: Chromium, browser_sandbox: Sandbox
    ) -> list[TestResult]:
        program, url = self._program, f"http://localhost:{self._sandbox.port}/"
        browser_proxy = Proxy(self._proxy.egress, loopback=self._sandbox.connect)
        try:
            async with chromium.open(browser_sandbox, browser_proxy) as browser:
                tries = Tries(
                    browser, browser_sandbox, browser_proxy, url, self._artifacts, program
                )
                await tries.check_front_page(self._plan.app.start_timeout_seconds)
                progress(f"running {plural(len(tests), 'browser test')}")
                return await BrowserTests(self._request, tries, self._tester_agent).run(tests)
        except PlaywrightError as error:
            raise BrowserLost(f"Chromium was lost: {one_line(str(error))}") from error
