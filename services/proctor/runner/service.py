"""RunnerService."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from proctor.models.providers import Providers
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.steps import Progress, Steps
from proctor.rpc.streams import serve_each
from proctor.runner import answering
from proctor.runner.answering.base import Ask, Resources
from proctor.sandboxes.network import Sandboxes
from proctor.settings import Settings
from proctor.tasks import Swarm
from proctor.v1 import runner_pb2 as pb
from proctor.v1.runner_pb2_grpc import RunnerServiceServicer
from proctor.v1.step_pb2 import CancelStepsRequest, CancelStepsResponse
from proctor.v1.trial_pb2 import Answer


class Runner(RunnerServiceServicer):
    def __init__(
        self, settings: Settings, sandboxes: Sandboxes, providers: Providers, artifacts: Artifacts
    ) -> None:
        self._settings, self._parts = settings, (sandboxes, providers, artifacts)
        self._steps = Steps(pb.RunAgentResponse, settings.runner_capacity, settings.grace_seconds)
        self._swarm = Swarm()

    def RunAgent(
        self, request: pb.RunAgentRequest, context: Context
    ) -> AsyncIterator[pb.RunAgentResponse]:
        from proctor.runner.coding import run_agent  # with the gateway, which a model call spares

        async def work(progress: Progress) -> pb.RunAgentResponse:
            return pb.RunAgentResponse(result=await run_agent(request, *self._parts, progress))

        return self._steps.attach(request.step, work)

    async def AskAgent(
        self, request_iterator: AsyncIterator[pb.AskAgentRequest], context: Context
    ) -> AsyncIterator[pb.AskAgentResponse]:
        prepared: dict[bytes, Ask] = {}
        preparing = asyncio.Lock()

        async def ask(request: pb.AskAgentRequest) -> Answer:
            key = request.agent.SerializeToString(deterministic=True)
            async with preparing:
                if key not in prepared:
                    prepared[key] = await answering.prepare(request.agent, resources)
            return await prepared[key](request)

        async with self._resources() as resources:
            responses = serve_each(request_iterator, ask, pb.AskAgentResponse, self._swarm)
            async with contextlib.aclosing(responses):
                async for response in responses:
                    yield response

    async def CheckAgent(
        self, request: pb.CheckAgentRequest, context: Context
    ) -> pb.CheckAgentResponse:
        async with self._resources() as resources:
            await answering.prepare(request.agent, resources)
        return pb.CheckAgentResponse()

    async def CancelSteps(
        self, request: CancelStepsRequest, context: Context
    ) -> CancelStepsResponse:
        await self._steps.cancel(request.run_id)
        return CancelStepsResponse()

    async def aclose(self) -> None:
        await asyncio.gather(self._steps.aclose(), self._swarm.aclose())

    @contextlib.asynccontextmanager
    async def _resources(self) -> AsyncIterator[Resources]:
        sandboxes, providers, artifacts = self._parts
        async with contextlib.AsyncExitStack() as closing:
            yield Resources(self._settings, providers, sandboxes, artifacts, closing)
