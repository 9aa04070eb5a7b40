"""Retries calls to a service that is restarting."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from proctor.errors import Unavailable
from proctor_supervisor import awake

T = TypeVar("T")


class RetryDeadline:
    """Allows retries for `seconds`, counted from the first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline = 0.0

    async def wait_or_raise(self, error: Unavailable) -> None:
        self._deadline = self._deadline or awake.now() + self._seconds
        if awake.now() >= self._deadline:
            raise error
        await asyncio.sleep(0.25)


async def retry_unavailable(call: Callable[[], Awaitable[T]], seconds: float) -> T:
    """Retries `call` for up to `seconds` while it raises Unavailable. It must be idempotent."""
    deadline = RetryDeadline(seconds)
    while True:
        try:
            return await call()
        except Unavailable as error:
            await deadline.wait_or_raise(error)
