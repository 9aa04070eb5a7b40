"""Discovers the replicas of one worker service, and tracks their load."""

import asyncio
import contextlib
import math
import socket
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc

from proctor.errors import ProctorError, Unavailable
from proctor.rpc.status import calling
from proctor.tasks import TaskSet, together
from proctor.v1.step_pb2 import GetLoadRequest

T = TypeVar("T")
REFRESH_SECONDS = 0.2
_LOOKUP_SECONDS = 1
_RPC_TIMEOUT_SECONDS = 10
_STRAGGLER_SECONDS = 0.5


@dataclass(eq=False)
class Replica:
    channel: grpc.aio.Channel
    stub: Any
    capacity: int = 0
    draining: bool = False
    other_steps: int = 0  # long steps that this scheduler is not following
    long_steps: int = 0  # this and the next two count only this scheduler's use
    short_steps: int = 0
    users: int = 0
    listed: bool = True
    fault: ProctorError | None = None
    down_since: float = math.inf
    polling: asyncio.Task[None] | None = None

    @property
    def is_up(self) -> bool:
        return self.listed and bool(self.capacity) and not self.fault

    @property
    def free(self) -> int:
        return self.capacity - self.other_steps - self.long_steps


class Pool:
    def __init__(
        self,
        name: str,
        addresses: str,
        connect: Callable[[str, str], grpc.aio.Channel],
        stub_type: Callable[[grpc.aio.Channel], Any],
    ) -> None:
        """`addresses` is comma-separated. A host name stands for all its addresses in DNS."""
        self.name = f"the {name}"
        self.waiting: set[str] = set()  # the runs with a step that is waiting for a slot
        self._targets: dict[str, list[str]] = {target: [] for target in addresses.split(",")}
        self._connect, self._stub_type = connect, stub_type
        self._replicas: dict[str, Replica] = {}
        self._refreshing = asyncio.Lock()
        self._refreshed = self._looked_up = -math.inf
        self._freed = asyncio.Event()
        self._tasks = TaskSet()

    async def available(self) -> list[Replica]:
        """Returns the replicas that accept new steps. Raises Unavailable if there is none."""
        await self.refresh()
        listed = [replica for replica in self._replicas.values() if replica.listed]
        if ready := [replica for replica in listed if replica.is_up and not replica.draining]:
            return ready
        if fault := next((replica.fault for replica in listed if replica.fault), None):
            raise type(fault)(str(fault))
        cause = "it is stopping" if listed else f"DNS does not know {', '.join(self._targets)}"
        raise Unavailable(f"cannot reach {self.name}: {cause}")

    async def ask_each(self, call: Callable[[Any], Awaitable[T]]) -> dict[Replica, T]:
        """Calls every replica, and returns the answers of those that succeed."""
        answers = {}

        async def ask(replica: Replica) -> None:
            with self.using(replica), contextlib.suppress(grpc.aio.AioRpcError):
                answers[replica] = await call(replica.stub)

        await self.refresh()
        await together(ask(replica) for replica in self._replicas.values() if replica.listed)
        return answers

    @contextlib.contextmanager
    def using(self, replica: Replica) -> Iterator[None]:
        replica.users += 1
        try:
            yield
        finally:
            replica.users -= 1
            self._freed.set()

    async def wait_for_release(self) -> None:
        self._freed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(REFRESH_SECONDS):
                await self._freed.wait()

    async def refresh(self) -> None:
        if time.monotonic() - self._refreshed < REFRESH_SECONDS:
            return
        async with self._refreshing:
            if time.monotonic() - self._refreshed < REFRESH_SECONDS:
                return
            if time.monotonic() - self._looked_up > _LOOKUP_SECONDS:
                await self._look_up()
            await self._poll_all()
            self._refreshed = time.monotonic()

    async def aclose(self) -> None:
        await self._tasks.aclose()
        await together(replica.channel.close() for replica in self._replicas.values())

    async def _look_up(self) -> None:
        for target in self._targets:
            # On failure, keep the addresses from the last look-up.
            with contextlib.suppress(OSError):
                self._targets[target] = await _addresses_of(target)
        listed = {address: target for target, found in self._targets.items() for address in found}
        for address in listed.keys() - self._replicas.keys():
            channel = self._connect(address, listed[address].rpartition(":")[0].strip("[]"))
            self._replicas[address] = Replica(channel, self._stub_type(channel))
        for address, replica in list(self._replicas.items()):
            replica.listed = address in listed
            if not (replica.listed or replica.users):
                del self._replicas[address]
                self._tasks.start(replica.channel.close())
        self._looked_up = time.monotonic()

    async def _poll_all(self) -> None:
        """Polls each replica's load. Waits for a slow replica only if no other is up."""
        listed = [replica for replica in self._replicas.values() if replica.listed]
        started = []
        for replica in listed:
            if not replica.polling or replica.polling.done():
                replica.polling = self._tasks.start(self._poll(replica))
                started.append(replica.polling)
        if started:
            await asyncio.wait(started, timeout=_STRAGGLER_SECONDS)
        if listed and not any(replica.is_up for replica in listed):
            await asyncio.wait([replica.polling for replica in listed if replica.polling])

    async def _poll(self, replica: Replica) -> None:
        request, before = GetLoadRequest(waiting_run_ids=self.waiting), replica.long_steps
        replica.users += 1
        try:
            with calling(self.name):
                load = await replica.stub.GetLoad(request, timeout=_RPC_TIMEOUT_SECONDS)
        except ProctorError as error:
            replica.fault, replica.down_since = error, min(replica.down_since, time.monotonic())
        else:
            replica.capacity, replica.draining = load.capacity, load.draining
            replica.other_steps = max(0, load.running - max(before, replica.long_steps))
            replica.fault, replica.down_since = None, math.inf
        finally:
            replica.users -= 1


async def _addresses_of(target: str) -> list[str]:
    if target.startswith("unix:"):
        return [target]
    name, _, port = target.rpartition(":")
    found = await asyncio.get_running_loop().getaddrinfo(
        name.strip("[]"), port, type=socket.SOCK_STREAM
    )
    hosts = [str(address[0]) for *_, address in found]
    return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in hosts]
