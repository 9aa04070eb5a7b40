"""Sends short steps on one shared stream, not an RPC each. Ids match responses to requests."""

import asyncio
import collections
import functools
import itertools
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Sized
from typing import Any

from proctor import tracing
from proctor.display import one_line
from proctor.errors import ProctorError, Unavailable
from proctor.rpc.status import calling, error_for, reason_of
from proctor.rpc.steps import Steps
from proctor.tasks import TaskSet, background
from proctor.v1.step_pb2 import StepFault

_BATCH_BYTES = 1 << 20
_BUSY_STEPS, _LINGER_SECONDS = 4, 0.005
_STARTS_AT_ONCE = 16


class _Outbox:
    """Collects the items that arrive while one batch is being sent into the next batch."""

    def __init__(self) -> None:
        self._items: collections.deque[Any] = collections.deque()
        self._filled = asyncio.Event()

    def put(self, item: Any) -> None:
        self._items.append(item)
        self._filled.set()

    def __bool__(self) -> bool:
        return bool(self._items)

    def wake(self) -> None:
        self._filled.set()

    async def take(self, in_flight: Sized) -> list[Any]:
        await self._filled.wait()
        if len(in_flight) > _BUSY_STEPS:  # more items are due soon, and each message is costly
            await asyncio.sleep(_LINGER_SECONDS)
        batch, size = [], 0
        while self._items and size < _BATCH_BYTES:
            batch.append(self._items.popleft())
            size += batch[-1].ByteSize()
        if not self._items:
            self._filled.clear()
        return batch


async def serve_each(
    batches: AsyncIterator[Any],
    handle: Callable[[Any], Coroutine[Any, Any, Any]],
    batch_type: Callable[..., Any],
    steps: Steps,
) -> AsyncGenerator[Any, None]:
    """Runs each request as a short step, and yields the responses in batches.

    A batch has `items`. A request has `id` and `step`, and a response has `id`, `result` and
    `fault`.
    """
    response = type(batch_type().items.add())
    ready = _Outbox()
    detachers: dict[int, Callable[[], None]] = {}

    def deliver(number: int, outcome: Any) -> None:
        detachers.pop(number, None)
        if isinstance(outcome, BaseException):
            message = one_line(str(outcome) or repr(outcome), limit=1000)
            ready.put(
                response(id=number, fault=StepFault(message=message, reason=reason_of(outcome)))
            )
        else:
            ready.put(response(id=number, result=outcome))

    async def read() -> None:
        async for batch in batches:
            for request in batch.items:
                work, end = (
                    functools.partial(handle, request),
                    functools.partial(deliver, request.id),
                )
                try:
                    detachers[request.id] = steps.call_short(request.step, work, end)
                except ProctorError as error:
                    end(error)
                # Let the started calls proceed. If too many start together, each one's measured
                # latency includes the work of the others.
                if request.id % _STARTS_AT_ONCE == 0:
                    await asyncio.sleep(0)

    try:
        async with background(read()) as reading:
            reading.add_done_callback(lambda _: ready.wake())
            while not reading.done() or detachers or ready:
                if items := await ready.take(detachers):
                    yield batch_type(items=items)
    finally:
        for detach in detachers.values():
            detach()


class SharedStream:
    """The client side. It opens the stream on first use, and again after a disconnection."""

    def __init__(self, method: Any, batch_type: Callable[..., Any], service: str) -> None:
        self._method, self._batch_type, self._service = method, batch_type, service
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._outbox: _Outbox | None = None
        self._tasks = TaskSet()

    async def call(self, request: Any) -> Any:
        if self._outbox is None:
            self._outbox = _Outbox()
            self._tasks.start(self._exchange(self._outbox))
        request.id = number = next(self._ids)
        if tracing.is_on():
            request.step.trace_headers.update(tracing.current.get().headers())
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self._outbox.put(request)
        try:
            response = await self._waiting[number]
        finally:
            del self._waiting[number]
        if response.HasField("fault"):
            raise error_for(response.fault.reason)(response.fault.message)
        return response.result

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _exchange(self, outbox: _Outbox) -> None:
        call = self._method()

        async def send() -> None:
            while True:
                await call.write(self._batch_type(items=await outbox.take(self._waiting)))

        failure: ProctorError = Unavailable(f"{self._service} hung up")
        try:
            async with background(send()):
                with calling(self._service):
                    async for batch in call:
                        for response in batch.items:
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
