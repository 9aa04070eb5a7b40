"""The client of AccountService: a worker's accounts, one for each run that it works for."""

import asyncio
import contextlib
import weakref
from collections.abc import Iterable, Iterator

import grpc

from proctor.models.account import Account, current
from proctor.rpc.status import calling
from proctor.tasks import TaskSet, together
from proctor.v1.account_pb2 import DrawRequest, DrawResponse
from proctor.v1.account_pb2_grpc import AccountServiceStub
from proctor.v1.step_pb2 import StepId

_RPC_TIMEOUT_SECONDS = 15
_FLUSH_SECONDS = 5


class Accounts:
    def __init__(self, channel: grpc.aio.Channel) -> None:
        self._stub = AccountServiceStub(channel)
        self._open: weakref.WeakValueDictionary[str, Account] = weakref.WeakValueDictionary()
        self._tasks = TaskSet()

    @contextlib.contextmanager
    def paying_for(self, step: StepId) -> Iterator[None]:
        """Charges model calls in this block, and in tasks that it starts, to the step's run."""
        if not (account := self._open.get(step.run_id)) and step.run_id:
            account = Account(step.run_id, step.has_budget, self._draw, self._tasks)
            self._open[step.run_id] = account
        token = current.set(account)
        try:
            yield
        finally:
            current.reset(token)

    async def flush(self, run_id: str) -> None:
        await _flush(filter(None, [self._open.get(run_id)]))

    async def aclose(self) -> None:
        await _flush(list(self._open.values()))
        await self._tasks.aclose()

    async def _draw(self, request: DrawRequest) -> DrawResponse:
        with calling("the scheduler"):
            return await self._stub.Draw(request, timeout=_RPC_TIMEOUT_SECONDS)


async def _flush(accounts: Iterable[Account]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_FLUSH_SECONDS):
            await together(account.flush() for account in accounts)
