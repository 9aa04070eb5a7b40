"""A resource that lasts while any task holds it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Generic, TypeVar

from proctor.tasks import uninterrupted

T = TypeVar("T")


class Shared(Generic[T]):
    def __init__(self, open_: Callable[[], contextlib.AbstractAsyncContextManager[T]]) -> None:
        self._open = open_
        self._holders = 0
        self._lock = asyncio.Lock()
        self._resources = contextlib.AsyncExitStack()
        self._value: T | None = None

    @contextlib.asynccontextmanager
    async def held(self) -> AsyncIterator[T]:
        """The first holder opens the resource, and the last one closes it."""
        self._holders += 1
        try:
            yield await uninterrupted(self._opened())
        finally:
            self._holders -= 1
            await uninterrupted(self._close_if_unused())

    async def _opened(self) -> T:
        async with self._lock:
            if self._value is None:
                self._value = await self._resources.enter_async_context(self._open())
            return self._value

    async def _close_if_unused(self) -> None:
        async with self._lock:
            if not self._holders:
                self._value = None
                await self._resources.aclose()
