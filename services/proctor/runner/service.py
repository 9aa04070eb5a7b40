"""RunnerService. A benchmark kind may add methods of its own."""

import contextlib
import functools
from collections.abc import AsyncIterator

from proctor.errors import BadInput
from proctor.kinds import KINDS
from proctor.models.preflight import check_agent_model
from proctor.models.providers import Providers
from proctor.rpc.accounts import Accounts
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.streams import serve_each
from proctor.rpc.worker import Worker
from proctor.runner import answering
from proctor.runner.answering.base import Resources
from proctor.runner.answering.prepared import PreparedAgents
from proctor.runner.answering.user import check_user_model
from proctor.runner.context import RunnerContext
from proctor.runner.suite_code.checks import run_checks
from proctor.sandboxes.network import Sandboxes
from proctor.settings import Settings
from proctor.specs import is_long_step
from proctor.v1 import runner_pb2 as pb
from proctor.v1.preflight_pb2 import ROLE_SIMULATED_USER, CheckModelRequest, ModelCheck
from proctor.v1.trial_pb2 import Answer


class Runner(Worker):
    def __init__(
        self,
        settings: Settings,
        sandboxes: Sandboxes,
        providers: Providers,
        artifacts: Artifacts,
        accounts: Accounts,
    ) -> None:
        super().__init__(settings.runner_capacity, accounts, settings.grace_seconds)
        self._providers = providers
        self._resources = functools.partial(Resources, settings, providers, sandboxes, artifacts)
        self._agents = PreparedAgents(self._resources)
        self._context = RunnerContext(settings, sandboxes, providers, artifacts, self.steps)
        for kind in KINDS.values():
            vars(self).update(kind.runner_methods(self._context))

    def RunAgent(
        self, request: pb.RunAgentRequest, context: Context
    ) -> AsyncIterator[pb.RunAgentResponse]:
        from proctor.runner.coding import run_agent  # late, since it imports the gateway

        work = functools.partial(run_agent, request, self._context)
        return self.steps.attach(request.step, work, pb.RunAgentResponse)

    def AskAgents(
        self, request_iterator: AsyncIterator[pb.AskAgentsRequest], context: Context
    ) -> AsyncIterator[pb.AskAgentsResponse]:
        async def ask(request: pb.AskAgentRequest) -> Answer:
            if is_long_step(request):
                raise BadInput(
                    "for this kind of agent, or with tools, call AskInSandbox", field="agent"
                )
            return await self._agents.ask(request)

        return serve_each(request_iterator, ask, pb.AskAgentsResponse, self.steps)

    def AskInSandbox(
        self, request: pb.AskInSandboxRequest, context: Context
    ) -> AsyncIterator[pb.AskInSandboxResponse]:
        work = functools.partial(self._agents.ask, request.ask)
        return self.steps.attach(request.ask.step, work, pb.AskInSandboxResponse)

    def RunChecks(
        self, request: pb.RunChecksRequest, context: Context
    ) -> AsyncIterator[pb.RunChecksResponse]:
        work = functools.partial(run_checks, request, self._resources(contextlib.AsyncExitStack()))
        return self.steps.attach(request.step, work, pb.RunChecksResponse)

    async def CheckAgent(
        self, request: pb.CheckAgentRequest, context: Context
    ) -> pb.CheckAgentResponse:
        async with contextlib.AsyncExitStack() as closing:
            await answering.prepare(request.agent, self._resources(closing))
        return pb.CheckAgentResponse()

    async def CheckImage(
        self, request: pb.CheckImageRequest, context: Context
    ) -> pb.CheckImageResponse:
        from proctor.runner.coding import check_image

        await check_image(request, self._context)
        return pb.CheckImageResponse()

    async def CheckModel(self, request: CheckModelRequest, context: Context) -> ModelCheck:
        with self.accounts.paying_for(request.step):
            is_user = request.check.role == ROLE_SIMULATED_USER
            check = check_user_model if is_user else check_agent_model
            return await check(request, self._providers)

    async def aclose(self) -> None:
        await super().aclose()
        await self._agents.aclose()
