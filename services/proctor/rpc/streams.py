"""Short steps share one stream, in place of an RPC each. An id pairs response and request."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from typing import Any

import structlog

from proctor.display import one_line
from proctor.errors import ProctorError, Unavailable
from proctor.rpc.status import calling, error_for, reason_of
from proctor.rpc.steps import Steps, log_as
from proctor.tasks import Swarm, background, stop
from proctor.v1.step_pb2 import StepFault

log = structlog.get_logger()


async def serve_each(
    requests: AsyncIterator[Any],
    handle: Callable[[Any], Coroutine[Any, Any, Any]],
    response: Callable[..., Any],
    steps: Steps,
) -> AsyncGenerator[Any, None]:
    """Requests have the fields `id` and `step`; `response` has `id`, `result` and `fault`."""
    ready: asyncio.Queue[Any] = asyncio.Queue()
    running: set[asyncio.Task[None]] = set()

    async def answer(request: Any) -> None:
        try:
            ending = {"result": await steps.run_short(request.step, lambda: handle(request))}
        except Exception as error:
            if not isinstance(error, ProctorError):
                log_as(request.step)
                log.exception("step failed")
            message = one_line(str(error) or repr(error), limit=1000)
            ending = {"fault": StepFault(message=message, reason=reason_of(error))}
        ready.put_nowait(response(id=request.id, **ending))

    async def read() -> None:
        try:
            async for request in requests:
                running.add(task := asyncio.create_task(answer(request)))
                task.add_done_callback(running.discard)
            if running:
                await asyncio.wait(running)
        finally:
            ready.put_nowait(None)

    try:
        async with background(read()):
            while (item := await ready.get()) is not None:
                yield item
    finally:
        await stop(running)


class SharedStream:
    """The calling end. It opens the stream when needed, and again after a break."""

    def __init__(self, method: Any, service: str) -> None:
        self._method, self._service = method, service
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._outbox: asyncio.Queue[Any] | None = None
        self._swarm = Swarm()

    async def call(self, request: Any) -> Any:
        if not self._outbox:
            self._outbox = asyncio.Queue()
            self._swarm.start(self._exchange(self._outbox))
        request.id = number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._outbox.put_nowait(request)
        try:
            response = await self._waiting[number]
        finally:
            del self._waiting[number]
        if response.HasField("fault"):
            raise error_for(response.fault.reason)(response.fault.message)
        return response.result

    async def aclose(self) -> None:
        await self._swarm.aclose()

    async def _exchange(self, outbox: asyncio.Queue[Any]) -> None:
        call = self._method()

        async def send() -> None:
            while True:
                await call.write(await outbox.get())

        failure: ProctorError = Unavailable(f"{self._service} hung up")
        try:
            async with background(send()):
                with calling(self._service):
                    async for response in call:
                        if (waiting := self._waiting.get(response.id)) and not waiting.done():
                            waiting.set_result(response)
        except ProctorError as error:
            failure = error
        finally:
            call.cancel()
            self._outbox = None
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_exception(failure)
