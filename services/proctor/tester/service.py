"""TesterService."""

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator

from proctor.errors import Full
from proctor.gateway.proxy import Proxy
from proctor.models.providers import Providers
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.worker import Worker
from proctor.sandboxes.network import Sandboxes
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import Settings
from proctor.tester.chromium import Chromium
from proctor.tester.dependencies import Dependencies
from proctor.tester.model.examiner import Examiner
from proctor.tester.model.preflight import check_tester_model
from proctor.tester.project import needs_current_node
from proctor.tester.session import Session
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
        self, settings: Settings, sandboxes: Sandboxes, providers: Providers, artifacts: Artifacts
    ) -> None:
        super().__init__(settings.tester_capacity, settings.grace_seconds)
        self._sandboxes, self._providers, self._artifacts = sandboxes, providers, artifacts
        self._chromium = Chromium(settings, sandboxes.backend)
        self._dependencies = Dependencies(settings.home / "dependencies")
        self._pairing = asyncio.Lock()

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
        return await check_tester_model(request, self._providers)

    async def _test(self, request: TestProgramRequest) -> TestReport:
        examiner = None
        if request.options.HasField("tester"):
            provider = self._providers[request.options.tester.provider]
            examiner = Examiner(request, provider, self._artifacts)
        files = await self._artifacts.get_files(request.workspace_digest)
        if needs_current_node(request.plan, files):
            await self._sandboxes.backend.require_current_node()
        async with contextlib.AsyncExitStack() as stack:
            sandbox, proxy, for_browser = await self._start_sandboxes(request, stack)
            session = Session(
                request, files, sandbox, proxy, self._artifacts, examiner, self._dependencies
            )
            report = await session.run(self._chromium, for_browser)
        report.sandbox = self._sandboxes.backend.name
        if sandbox.pod:
            report.pod.CopyFrom(sandbox.pod)
        return report

    async def _start_sandboxes(
        self, request: TestProgramRequest, stack: contextlib.AsyncExitStack
    ) -> tuple[Sandbox, Proxy, Sandbox | None]:
        """Programs that fill a quota and wait for their browsers would wait for ever. So a tester
        holds only one half of a pair at a time, and gives even that up now and then."""
        port = request.options.port
        if not request.plan.app.start:
            return *await stack.enter_async_context(self._sandboxes.with_gateway(port)), None
        async with self._pairing:
            while True:
                async with contextlib.AsyncExitStack() as pair:
                    first = await pair.enter_async_context(self._sandboxes.with_gateway(port))
                    with contextlib.suppress(Full):
                        starting = self._chromium.sandbox(random.uniform(*_HOLD_SECONDS))
                        second = await pair.enter_async_context(starting)
                        stack.push_async_exit(pair.pop_all())
                        return *first, second
                await asyncio.sleep(_HOLD_SECONDS[0] / 4)  # for another tester to take the room
