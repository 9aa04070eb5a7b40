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
from proctor.scheduler.dispatch.pool import SURVEY_SECONDS, Pool, Replica
from proctor.tasks import TaskSet, background, together
from proctor.v1.step_pb2 import ListStepsRequest

Tell = Callable[[str], Awaitable[None]]
_QUIET_SECONDS = 5
_LOYAL_SECONDS = 15  # how long a step waits for its own replica, when another could start it anew


class Placement:
    def __init__(self, pool: Pool, run_id: str) -> None:
        self.name, self._pool, self._run_id = pool.name, pool, run_id
        self._homes: dict[str, Replica] = {}  # where steps are that a call broke away from
        self._line = asyncio.Lock()
        self._refused: dict[Replica, float] = {}
        self._swarm = TaskSet()
        self._streams: dict[Replica, SharedStream] = {}

    async def recall(self, grace_seconds: float) -> None:
        """Finds the steps that the run's former owner left, and keeps them until their turn."""

        async def keep() -> None:
            while self._homes:
                await asyncio.sleep(grace_seconds / 4)
                await self._list_steps()

        lists = await self._list_steps()
        found = [(step, replica) for replica, listed in lists.items() for step in listed.steps]
        for step, replica in sorted(found, key=lambda pair: pair[0].try_number):
            self._homes[step.name] = replica
        self._swarm.start(keep())

    @contextlib.asynccontextmanager
    async def long_step(self, name: str, tell: Tell) -> AsyncIterator[Any]:
        """Waits for room, and yields the stub of the replica that has it."""

        async def explain() -> None:
            await asyncio.sleep(_QUIET_SECONDS)
            await tell(f"waiting for {self.name} to have room")

        async with background(explain()):
            with metrics.counting("steps_queued", self.name.removeprefix("the ")):
                replica = await self._home_of(name) or await self._find_room()
            replica.long += 1
        try:
            with self._visiting(name, replica):
                yield replica.stub
        except Full:
            self._refused[replica] = time.monotonic()
            raise
        finally:
            replica.long -= 1

    async def short_step(self, batch_type: type[Any], request: Any) -> Any:
        """`batch_type` is the request of the method that takes such steps."""
        name = request.step.name
        replica = (self._homes and await self._home_of(name)) or _least_busy(
            await self._pool.available()
        )
        if replica not in self._streams:
            method = getattr(replica.stub, batch_type.__name__.removesuffix("Request"))
            self._streams[replica] = SharedStream(method, batch_type, self.name)
        replica.short += 1
        try:
            with self._visiting(name, replica):
                return await self._streams[replica].call(request)
        finally:
            replica.short -= 1

    async def aclose(self) -> None:
        await self._swarm.aclose()
        await together(stream.aclose() for stream in self._streams.values())

    async def _list_steps(self) -> dict[Replica, Any]:
        request = ListStepsRequest(run_id=self._run_id)
        return await self._pool.ask_each(lambda stub: stub.ListSteps(request, timeout=10))

    @contextlib.contextmanager
    def _visiting(self, name: str, replica: Replica) -> Iterator[None]:
        self._homes.pop(name, None)
        try:
            with self._pool.using(replica):
                yield
        except Unavailable:
            self._homes[name] = replica
            raise

    async def _home_of(self, name: str) -> Replica | None:
        if not (home := self._homes.get(name)):
            return None
        await self._pool.survey()
        is_worth_it = home.listed and time.monotonic() - home.down_since < _LOYAL_SECONDS
        return home if is_worth_it else None

    async def _find_room(self) -> Replica:
        """Only the first of the run's waiting steps looks, however many there are."""
        async with self._line:
            try:
                while not (roomy := list(filter(self._has_room, await self._pool.available()))):
                    self._pool.waiting.add(self._run_id)
                    await self._pool.until_room_may_be_free()
            finally:
                self._pool.waiting.discard(self._run_id)
            return max(roomy, key=lambda each: (each.free / each.capacity, each.free))

    def _has_room(self, replica: Replica) -> bool:
        since_refusal = time.monotonic() - self._refused.get(replica, -math.inf)
        return replica.free > 0 and since_refusal > SURVEY_SECONDS


def _least_busy(replicas: list[Replica]) -> Replica:
    if len(replicas) == 1:
        return replicas[0]
    return min(replicas, key=lambda each: ((each.short + 1) / each.capacity, random.random()))
