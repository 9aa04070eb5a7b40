"""Waits for a pod to be admitted and to start."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from proctor.errors import Full
from proctor.rpc.steps import progress
from proctor.sandboxes.kubernetes.api import Refused
from proctor.sandboxes.sandbox import SandboxLost

T = TypeVar("T")
_SLOW_SECONDS = 15
_START_SECONDS = 600  # its image may have to be pulled


class PodWait:
    """Sleeps between polls of a pod, longer as time passes, and reports the cause as progress."""

    def __init__(self, retry_seconds: float) -> None:
        self._started_at, self._retry_seconds = time.monotonic(), retry_seconds
        self._last_message, self._scheduled_at = "", 0.0

    async def for_room(self, cause: str) -> None:
        if self._seconds() > self._retry_seconds:
            raise Full(cause)
        self._scheduled_at = 0
        await self._pause(f"waiting for a pod: {cause}")

    async def for_start(self, node: str = "") -> None:
        self._scheduled_at = self._scheduled_at or (time.monotonic() if node else 0)
        if node and time.monotonic() - self._scheduled_at > _START_SECONDS:
            raise SandboxLost(f"a sandbox's pod did not start on {node}; see that node's events")
        await self._pause("waiting for the pod to start" if self._seconds() > _SLOW_SECONDS else "")

    def end(self) -> None:
        if self._last_message:
            progress("the pod has started")

    async def _pause(self, message: str) -> None:
        if message and message != self._last_message:
            progress(message)
            self._last_message = message
        await asyncio.sleep(min(0.1 + self._seconds() / 20, 2))

    def _seconds(self) -> float:
        return time.monotonic() - self._started_at


async def admitted(create: Callable[[], Awaitable[T]], wait: PodWait) -> T:
    """Tries to create a pod until the quota has room for it."""
    while True:
        try:
            return await create()
        except Refused as refusal:
            if "exceeded quota" in str(refusal):
                quota = str(refusal).partition("exceeded quota: ")[2].partition(",")[0]
                limits = str(refusal).rpartition("limited: ")[2]
                await wait.for_room(f"the quota '{quota}' is used up ({limits})")
            elif refusal.status == 409 or "status unknown for quota" in str(refusal):
                await wait.for_start()  # the quota is being counted
            else:
                raise
