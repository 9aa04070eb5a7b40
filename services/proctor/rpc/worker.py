"""The base class of the runner, the tester service and the scorer."""

from proctor.rpc.accounts import Accounts
from proctor.rpc.server import Context
from proctor.rpc.slots import FairSlots
from proctor.rpc.steps import Steps
from proctor.v1 import step_pb2 as pb


class Worker:
    def __init__(self, capacity: int, accounts: Accounts, grace_seconds: float) -> None:
        self._slots, self.accounts = FairSlots(capacity), accounts
        self.steps = Steps(self._slots, accounts, grace_seconds)

    async def GetLoad(self, request: pb.GetLoadRequest, context: Context) -> pb.Load:
        self._slots.expect(request.waiting_run_ids)
        return pb.Load(
            capacity=self._slots.capacity, running=self._slots.taken, draining=self.steps.draining
        )

    async def ListSteps(
        self, request: pb.ListStepsRequest, context: Context
    ) -> pb.ListStepsResponse:
        return pb.ListStepsResponse(steps=self.steps.of_run(request.run_id))

    async def CancelSteps(
        self, request: pb.CancelStepsRequest, context: Context
    ) -> pb.CancelStepsResponse:
        await self.steps.cancel(request.run_id)
        await self.accounts.flush(request.run_id)
        return pb.CancelStepsResponse()

    async def aclose(self) -> None:
        await self.steps.aclose()
        await self.accounts.aclose()
