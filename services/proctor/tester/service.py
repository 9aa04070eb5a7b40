"""TesterService."""

from collections.abc import AsyncIterator, Sequence

from playwright.async_api import Error as PlaywrightError

from proctor import changes
from proctor.display import one_line, plural
from proctor.gateway.proxy import Proxy
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.steps import Progress, Steps
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor.tester.app import Program
from proctor.tester.browser_tests import BrowserLost, BrowserTests
from proctor.tester.chromium import Chromium
from proctor.tester.commands import run_command_tests
from proctor.tester.verdicts import CannotTest, conclude
from proctor.v1.benchmark_pb2 import Test
from proctor.v1.step_pb2 import CancelStepsRequest, CancelStepsResponse
from proctor.v1.tester_pb2 import TestProgramRequest, TestProgramResponse
from proctor.v1.tester_pb2_grpc import TesterServiceServicer
from proctor.v1.trial_pb2 import TestReport, TestResult


class Tester(TesterServiceServicer):
    def __init__(self, settings: Settings, sandboxes: Sandboxes, artifacts: Artifacts) -> None:
        self._sandboxes, self._artifacts = sandboxes, artifacts
        self._chromium = Chromium(settings)
        self._steps = Steps(TestProgramResponse, settings.tester_capacity, settings.grace_seconds)

    def TestProgram(
        self, request: TestProgramRequest, context: Context
    ) -> AsyncIterator[TestProgramResponse]:
        return self._steps.attach(request.step, lambda progress: self._test(request, progress))

    async def CancelSteps(
        self, request: CancelStepsRequest, context: Context
    ) -> CancelStepsResponse:
        await self._steps.cancel(request.run_id)
        return CancelStepsResponse()

    async def aclose(self) -> None:
        await self._steps.aclose()

    async def _test(self, request: TestProgramRequest, progress: Progress) -> TestProgramResponse:
        files = await self._artifacts.get_files(request.workspace_digest)
        async with self._sandboxes.with_gateway(request.options.port) as (sandbox, proxy):
            await sandbox.upload(files)
            program = Program(request.plan.app, files, sandbox, proxy)
            try:
                report = await self._run_tests(request, program, sandbox, proxy, progress)
            except CannotTest as ended:
                report = ended.report
        report.log, report.sandbox = program.log, self._sandboxes.backend.name
        return TestProgramResponse(result=report)

    async def _run_tests(
        self,
        request: TestProgramRequest,
        program: Program,
        sandbox: Sandbox,
        proxy: Proxy,
        progress: Progress,
    ) -> TestReport:
        plan, stage = request.plan, request.options.stage
        tests = [test for test in plan.tests if not stage or test.stage == stage]
        results: list[TestResult] = []
        progress("installing")
        await program.install()
        if plan.app.start:
            progress("starting the app")
            in_browser = [test for test in tests if test.HasField("browser")]
            try:
                await program.start()
                outlet = Proxy(proxy.egress, loopback=sandbox.connect)
                url = f"http://localhost:{sandbox.port}/"
                results += await self._browse(request, in_browser, program, outlet, url, progress)
            finally:
                await program.stop()
        if commands := [test for test in tests if test.command]:
            progress(f"running {plural(len(commands), 'command test')}")
            files = await self._artifacts.get_files(plan.files_digest)
            results += await run_command_tests(commands, files, sandbox, proxy, program.folder)
        by_name = {result.name: result for result in results}
        return conclude([by_name[test.name] for test in tests])

    async def _browse(
        self,
        request: TestProgramRequest,
        tests: Sequence[Test],
        program: Program,
        proxy: Proxy,
        url: str,
        progress: Progress,
    ) -> list[TestResult]:
        scripts_fit = changes.fingerprint(program.files) in request.plan.scripted_fingerprints
        try:
            async with self._chromium.open(proxy) as browser:
                browsing = BrowserTests(browser, proxy, url, self._artifacts, program, scripts_fit)
                await browsing.check_front_page(request.plan.app.start_timeout_seconds)
                progress(f"running {plural(len(tests), 'browser test')}")
                return await browsing.run(tests, request.options.max_concurrent_tests or 1)
        except PlaywrightError as error:
            raise BrowserLost(f"Chromium was lost: {one_line(str(error))}") from error
