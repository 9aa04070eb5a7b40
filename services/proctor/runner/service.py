"""RunnerService."""

from collections.abc import AsyncIterator

from proctor.gateway.egress import Egress
from proctor.rpc.artifacts import Artifacts
from proctor.rpc.server import Context
from proctor.rpc.steps import Progress, Steps
from proctor.runner.coding import run_agent
from proctor.sandboxes.sandbox import Backend
from proctor.settings import Settings
from proctor.v1.runner_pb2 import RunAgentRequest, RunAgentResponse
from proctor.v1.runner_pb2_grpc import RunnerServiceServicer
from proctor.v1.step_pb2 import CancelStepsRequest, CancelStepsResponse


class Runner(RunnerServiceServicer):
    def __init__(
        self, settings: Settings, backend: Backend, egress: Egress, artifacts: Artifacts
    ) -> None:
        self._backend, self._egress, self._artifacts = backend, egress, artifacts
        self._steps = Steps(RunAgentResponse, settings.runner_capacity, settings.grace_seconds)

    def RunAgent(
        self, request: RunAgentRequest, context: Context
    ) -> AsyncIterator[RunAgentResponse]:
        async def work(progress: Progress) -> RunAgentResponse:
            result = await run_agent(
                request, self._backend, self._egress, self._artifacts, progress
            )
            result.sandbox = self._backend.name
            return RunAgentResponse(result=result)

        return self._steps.attach(request.step, work)

    async def CancelSteps(
        self, request: CancelStepsRequest, context: Context
    ) -> CancelStepsResponse:
        await self._steps.cancel(request.run_id)
        return CancelStepsResponse()

    async def aclose(self) -> None:
        await self._steps.aclose()
