"""Keeps a worker's long steps alive across the calls that ask for them."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

import structlog

from proctor.errors import Aborted, BadInput, Full
from proctor.tasks import Swarm, stop
from proctor.v1.step_pb2 import StepId

Response = TypeVar("Response")
Progress = Callable[[str], None]
log = structlog.get_logger()


@dataclass
class _Step(Generic[Response]):
    task: asyncio.Task[Response]
    # Each caller's progress messages; None tells it that the step has ended.
    callers: list[asyncio.Queue[str | None]] = field(default_factory=list)
    try_number: int = 0
    expiry: asyncio.TimerHandle | None = None

    def tell(self, news: str | None) -> None:
        for caller in self.callers:
            caller.put_nowait(news)


class Steps(Generic[Response]):
    def __init__(
        self, response: Callable[..., Response], capacity: int, grace_seconds: float
    ) -> None:
        """`response` is the RPC's response type, which must have a `progress` field."""
        self._response = response
        self._capacity = capacity
        self._grace_seconds = grace_seconds
        self._steps: dict[tuple[str, str], _Step[Response]] = {}
        self._swarm = Swarm()

    async def attach(
        self, step_id: StepId, work: Callable[[Progress], Awaitable[Response]]
    ) -> AsyncIterator[Response]:
        """Starts `work`, unless the step is known. Yields its progress, then its result."""
        if not (step_id.run_id and step_id.name):
            raise BadInput("a step needs a run id and a name", field="step")
        key = step_id.run_id, step_id.name
        step = self._steps.get(key)
        if not step or (step.task.done() and step_id.try_number > step.try_number):
            step = self._start(key, work)
        step.try_number = max(step.try_number, step_id.try_number)
        if step.expiry:
            step.expiry.cancel()
        news: asyncio.Queue[str | None] = asyncio.Queue()
        step.callers.append(news)
        try:
            while not step.task.done() and (message := await news.get()) is not None:
                yield self._response(progress=message)
            if step.task.cancelled():
                raise Aborted("the step was cancelled")
            yield step.task.result()
        finally:
            step.callers.remove(news)
            if not step.callers:
                loop = asyncio.get_running_loop()
                step.expiry = loop.call_later(self._grace_seconds, self._expire, key, step)

    async def cancel(self, run_id: str) -> None:
        await stop(step.task for key, step in self._steps.items() if key[0] == run_id)

    async def aclose(self) -> None:
        await self._swarm.aclose()

    def _start(
        self, key: tuple[str, str], work: Callable[[Progress], Awaitable[Response]]
    ) -> _Step[Response]:
        if sum(not step.task.done() for step in self._steps.values()) >= self._capacity:
            raise Full(f"this worker is running {self._capacity} steps already")

        async def run() -> Response:
            structlog.contextvars.bind_contextvars(run=key[0], step=key[1])
            log.info("step started")
            try:
                return await work(step.tell)
            finally:
                log.info("step ended")

        step = self._steps[key] = _Step(self._swarm.start(run()))
        step.task.add_done_callback(lambda _: step.tell(None))
        return step

    def _expire(self, key: tuple[str, str], step: _Step[Response]) -> None:
        if self._steps.get(key) is step:
            del self._steps[key]
        step.task.cancel()
