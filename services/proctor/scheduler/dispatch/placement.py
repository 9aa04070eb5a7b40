"""Decides which replica of a worker gets each step of one run."""

import asyncio
import contextlib
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from proctor import metrics
from proctor.errors import Full, Unavailable
from proctor.rpc.streams import SharedStream
from proctor.scheduler.dispatch.pool import REFRESH_SECONDS, Pool, Replica
from proctor.tasks import TaskSet, background, together
from proctor.v1.step_pb2 import ListStepsRequest

ReportProgress = Callable[[str], Awaitable[None]]
_QUIET_SECONDS = 5
_AFFINITY_SECONDS = 15  # how long a step waits for its lost replica before it restarts on another


class Placement:
    def __init__(self, pool: Pool, run_id: str) -> None:
        self.name, self._pool, self._run_id = pool.name, pool, run_id
        self._detached: dict[str, Replica] = {}  # the replica of each step that lost its caller
        self._queue = asyncio.Lock()
        self._refused: dict[Replica, float] = {}
        self._tasks = TaskSet()
        self._streams: dict[Replica, SharedStream] = {}

    async def recover_steps(self, grace_seconds: float) -> None:
        """Finds the steps that the run's former owner left, and keeps them alive until needed."""

        async def keep_alive() -> None:
            while self._detached:
                await asyncio.sleep(grace_seconds / 4)
                await self._list_steps()

        lists = await self._list_steps()
        found = [(step, replica) for replica, listed in lists.items() for step in listed.steps]
        for step, replica in sorted(found, key=lambda pair: pair[0].try_number):
            self._detached[step.name] = replica
        self._tasks.start(keep_alive())

    @contextlib.asynccontextmanager
    async def long_step(self, name: str, report_progress: ReportProgress) -> AsyncIterator[Any]:
        """Waits for a free slot, and yields the stub of the replica that has it."""

        async def report_wait() -> None:
            await asyncio.sleep(_QUIET_SECONDS)
            await report_progress(f"waiting for {self.name} to have room")

        worker = self.name.removeprefix("the ")
        async with background(report_wait()):
            with metrics.counting("steps_queued", worker):
                replica = await self._previous_replica(name) or await self._wait_for_slot()
            replica.long_steps += 1
        try:
            with self._running_on(name, replica), metrics.counting("steps_running", worker):
                yield replica.stub
        except Full:
            self._refused[replica] = time.monotonic()
            raise
        finally:
            replica.long_steps -= 1

    async def short_step(self, batch_type: type[Any], request: Any) -> Any:
        """Runs a short step. `batch_type` is the request type of the streaming method."""
        name = request.step.name
        replica = (self._detached and await self._previous_replica(name)) or _least_busy(
            await self._pool.available()
        )
        if replica not in self._streams:
            method = getattr(replica.stub, batch_type.__name__.removesuffix("Request"))
            self._streams[replica] = SharedStream(method, batch_type, self.name)
        replica.short_steps += 1
        try:
            with self._running_on(name, replica):
                return await self._streams[replica].call(request)
        finally:
            replica.short_steps -= 1

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await together(stream.aclose() for stream in self._streams.values())

    async def _list_steps(self) -> dict[Replica, Any]:
        request = ListStepsRequest(run_id=self._run_id)
        return await self._pool.ask_each(lambda stub: stub.ListSteps(request, timeout=10))

    @contextlib.contextmanager
    def _running_on(self, name: str, replica: Replica) -> Iterator[None]:
        self._detached.pop(name, None)
        try:
            with self._pool.using(replica):
                yield
        except Unavailable:
            self._detached[name] = replica
            raise

    async def _previous_replica(self, name: str) -> Replica | None:
        if not (previous := self._detached.get(name)):
            return None
        await self._pool.refresh()
        is_usable = previous.listed and time.monotonic() - previous.down_since < _AFFINITY_SECONDS
        return previous if is_usable else None

    async def _wait_for_slot(self) -> Replica:
        """Waits for a replica with a free slot. Only the run's first waiting step polls."""
        async with self._queue:
            try:
                while not (
                    candidates := list(filter(self._has_free_slot, await self._pool.available()))
                ):
                    self._pool.waiting.add(self._run_id)
                    await self._pool.wait_for_release()
            finally:
                self._pool.waiting.discard(self._run_id)
            return max(candidates, key=lambda each: (each.free / each.capacity, each.free))

    def _has_free_slot(self, replica: Replica) -> bool:
        since_refusal = time.monotonic() - self._refused.get(replica, -math.inf)
        return replica.free > 0 and since_refusal > REFRESH_SECONDS


def _least_busy(replicas: list[Replica]) -> Replica:
    if len(replicas) == 1:
        return replicas[0]
    return min(replicas, key=lambda each: ((each.short_steps + 1) / each.capacity, random.random()))
