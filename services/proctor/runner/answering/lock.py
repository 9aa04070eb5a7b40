"""A readers-writer lock. A call takes it exclusively to find out whose fault a failure is."""

import asyncio
import contextlib
from collections.abc import AsyncIterator


class SharedExclusiveLock:
    def __init__(self) -> None:
        self._entry, self._empty, self._shared_holders = asyncio.Lock(), asyncio.Event(), 0
        self._empty.set()

    @contextlib.asynccontextmanager
    async def shared(self) -> AsyncIterator[None]:
        async with self._entry:
            self._shared_holders += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._shared_holders -= 1
            if not self._shared_holders:
                self._empty.set()

    @contextlib.asynccontextmanager
    async def exclusive(self) -> AsyncIterator[None]:
        async with self._entry:
            await self._empty.wait()
            yield
