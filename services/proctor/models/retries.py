"""Retries with back-off, under a concurrency limit that adapts to 429s."""

import asyncio
import contextlib
import email.utils
import math
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import TypeVar

from proctor.settings import Settings
from proctor_supervisor import awake

T = TypeVar("T")
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 20


class Outage(Exception):
    """A failure that may be temporary, and is not the caller's fault."""

    def __init__(
        self, message: str, status: int = 0, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = _retry_after(headers or {})


class Limit:
    """A concurrency limit, infinite at first. A 429 halves it; a round of successes adds one."""

    def __init__(self, settings: Settings) -> None:
        self._tries, self._retry_seconds = settings.model_tries, settings.grace_seconds
        self.size = math.inf
        self._running = 0
        self._freed = asyncio.Event()
        self._closed_until = self._halved_at = self._last_success = 0.0

    async def call(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Retries outages, and raises the last. A 429 is retried for as long as others succeed."""
        failures = throttles = 0
        throttled_since = 0.0
        while True:
            try:
                async with self._slot():
                    return await attempt()
            except Outage as outage:
                pause = outage.retry_after
                if pause is None:
                    doubled = _FIRST_PAUSE_SECONDS * 2 ** min(failures + throttles, 10)
                    pause = min(doubled, _LONGEST_PAUSE_SECONDS) * random.uniform(0.75, 1)
                now, seconds_without_success = awake.now(), 0.0
                if outage.status == 429:
                    throttles, throttled_since = throttles + 1, throttled_since or now
                    seconds_without_success = now - max(throttled_since, self._last_success)
                else:
                    failures += 1
                if failures >= self._tries or seconds_without_success + pause > self._retry_seconds:
                    raise
                if outage.status == 429 and outage.retry_after:
                    self._closed_until = max(self._closed_until, now + pause)
            await asyncio.sleep(max(pause, 0.01))

    @contextlib.asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        while self._running + 1 > self.size:
            self._freed.clear()
            await self._freed.wait()
        self._running += 1
        try:
            while (closed_for := self._closed_until - awake.now()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(closed_for)
            started = awake.now()
            yield
            self.size += 1 / self.size
            self._last_success = awake.now()
        except Outage as outage:
            if outage.status == 429 and started > self._halved_at:  # halve once per burst of 429s
                self.size = max(1, min(self.size, self._running) / 2)
                self._halved_at = awake.now()
            raise
        finally:
            self._running -= 1
            self._freed.set()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in ("retry-after-ms", 1000), ("retry-after", 1):
        with contextlib.suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    with contextlib.suppress(KeyError, ValueError):
        moment = email.utils.parsedate_to_datetime(headers["retry-after"])
        return max(0, moment.timestamp() - time.time())
    return None
