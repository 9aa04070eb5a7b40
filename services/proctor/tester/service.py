"""TesterService, the worker that tests programs."""

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator

from proctor.errors import Full
from proctor.gateway.egress import Egress
from proctor.gateway.proxy import Proxy
from proctor.models.providers import Providers
from proctor.programs.cache import InstallCache
from proctor.programs.project import needs_current_node, uses_python
from proctor.programs.sandboxes import ProgramSandboxes
from proctor.programs.virtualenv import Virtualenv
from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.worker import Worker
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor.tester.browser.chromium import Chromium
from proctor.tester.command.checker import Checker
from proctor.tester.command.early_exit import exiting_early
from proctor.tester.model.agent import TesterAgent
from proctor.tester.model.preflight import check_tester_model
from proctor.tester.program.app import Program
from proctor.tester.session import Session, selected_tests
from proctor.tester.verdicts import unscored
from proctor.v1.preflight_pb2 import CheckModelRequest, ModelCheck
from proctor.v1.tester_pb2 import (
    CheckTesterRequest,
    CheckTesterResponse,
    TestProgramRequest,
    TestProgramResponse,
)
from proctor.v1.tester_pb2_grpc import TesterServiceServicer
from proctor.v1.trial_pb2 import TestReport

_HOLD_SECONDS = 20, 40


class Tester(Worker, TesterServiceServicer):
    def __init__(
        self,
        settings: Settings,
        sandboxes: Sandboxes,
        providers: Providers,
        artifacts: Artifacts,
        accounts: Accounts,
    ) -> None:
        super().__init__(settings.tester_capacity, accounts, settings.grace_seconds)
        self._sandboxes, self._providers, self._artifacts = sandboxes, providers, artifacts
        self._chromium = Chromium(settings, sandboxes.backend)
        self._cache = InstallCache(settings.home)
        self._grouping = asyncio.Lock()

    def TestProgram(
        self, request: TestProgramRequest, context: Context
    ) -> AsyncIterator[TestProgramResponse]:
        return self.steps.attach(request.step, lambda: self._test(request), TestProgramResponse)

    async def CheckTester(
        self, request: CheckTesterRequest, context: Context
    ) -> CheckTesterResponse:
        await self._providers[request.tester.provider].ready()
        return CheckTesterResponse()

    async def CheckModel(self, request: CheckModelRequest, context: Context) -> ModelCheck:
        with self.accounts.paying_for(request.step):
            return await check_tester_model(request, self._providers)

    async def _test(self, request: TestProgramRequest) -> TestReport:
        tester_agent = None
        if request.options.HasField("tester"):
            provider = self._providers[request.options.tester.provider]
            tester_agent = TesterAgent(request, provider, self._artifacts)
        files = await self._artifacts.get_files(request.workspace_digest)
        plan = request.plan
        sandboxes = await ProgramSandboxes.of(plan.app, self._sandboxes, self._artifacts.get_files)
        if plan.app.image.context_digest:
            plan.app.image.name = sandboxes.image  # so that a failure's script needs no Dockerfile
        if await asyncio.to_thread(needs_current_node, plan, files):
            await sandboxes.require_current_node()
        commands = [test.command for test in plan.tests]
        # A rubric's probes set up what they need themselves.
        with_python = not plan.is_probe and uses_python(plan.app, files, commands)
        egress = await sandboxes.egress(with_python)
        if request.exit_early:
            original, files = files, exiting_early(files)
            if files == original:
                return unscored("no file of the program can be made to exit early").report
        async with contextlib.AsyncExitStack() as stack:
            starting = self._start_sandboxes(request, sandboxes, egress, stack)
            sandbox, proxy, browser_sandbox, checker = await starting
            virtualenv = await Virtualenv.activate(sandbox) if with_python else None
            program = Program(plan.app, files, sandbox, proxy, virtualenv)
            session = Session(
                request, program, sandbox, proxy, self._artifacts, tester_agent, self._cache
            )
            report = await session.run(self._chromium, browser_sandbox, checker)
        report.sandbox = sandboxes.sandboxes.backend.name
        if sandbox.pod:
            report.pod.CopyFrom(sandbox.pod)
        return report

    async def _start_sandboxes(
        self,
        request: TestProgramRequest,
        sandboxes: ProgramSandboxes,
        egress: Egress,
        stack: contextlib.AsyncExitStack,
    ) -> tuple[Sandbox, Proxy, Sandbox | None, Checker | None]:
        """Starts the program's sandbox, and the browser's and the checker's if they are needed.

        If programs' sandboxes filled a quota, each would wait for ever for the rest of its group.
        So a tester holds only one incomplete group at a time, and releases it if the wait is long.
        """
        port, needs_browser = request.options.port, bool(request.plan.app.start)
        needs_checker = any(test.isolated for test in selected_tests(request))
        if not (needs_browser or needs_checker):
            return *await stack.enter_async_context(sandboxes.start(egress, port)), None, None
        async with self._grouping:
            while True:
                async with contextlib.AsyncExitStack() as group:
                    first = await group.enter_async_context(sandboxes.start(egress, port))
                    wait_seconds = random.uniform(*_HOLD_SECONDS)
                    browser_sandbox, checker = None, None
                    with contextlib.suppress(Full):
                        if needs_browser:
                            starting = self._chromium.sandbox(wait_seconds)
                            browser_sandbox = await group.enter_async_context(starting)
                        if needs_checker:
                            clean = sandboxes.start(egress, retry_seconds=wait_seconds)
                            checker = Checker(*await group.enter_async_context(clean))
                        stack.push_async_exit(group.pop_all())
                        return *first, browser_sandbox, checker
                await asyncio.sleep(_HOLD_SECONDS[0] / 4)  # lets another tester take the capacity
