"""A clock that runs only while this process does, for time limits and latencies.

A thread reads the clock ten times a second. A long gap between two readings means that the process
was stopped, asleep or starved. The next reading, from any thread, subtracts the gap. So a timer is
correct even if it fires before the clock's thread has woken.
"""

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator

_TICK_SECONDS = 0.1
_GAP_SECONDS = 0.5
_BOOT_CLOCK = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)  # macOS has no BOOTTIME


class _Clock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._is_ticking = False
        self._read_at = self._cpu_at_tick = self._paused = 0.0

    def read(self) -> tuple[float, float]:
        """Returns the clock's time, and the total of the pauses that were subtracted from it."""
        with self._lock:
            real = time.clock_gettime(_BOOT_CLOCK)
            if not self._is_ticking:
                threading.Thread(target=self._tick, name="awake", daemon=True).start()
                self._is_ticking, self._cpu_at_tick = True, time.process_time()
            elif (gap := real - self._read_at) > _GAP_SECONDS:
                # Code that holds the GIL also keeps the thread from running, but it uses the CPU.
                idle = gap - (time.process_time() - self._cpu_at_tick)
                self._paused += idle - _TICK_SECONDS if idle > _GAP_SECONDS else 0
            self._read_at = real
            return real - self._paused, self._paused

    def _tick(self) -> None:
        while True:
            time.sleep(_TICK_SECONDS)
            self.read()
            self._cpu_at_tick = time.process_time()


_clock = _Clock()


def now() -> float:
    """Like `time.monotonic`, without the pauses. Any thread may call it."""
    return _clock.read()[0]


def paused_seconds() -> float:
    """Returns the total of all pauses so far. If it grows during some work, the work was paused."""
    return _clock.read()[1]


@contextlib.asynccontextmanager
async def timeout(
    seconds: float | None, clock: Callable[[], float] = now
) -> AsyncIterator[asyncio.Timeout]:
    """Like `asyncio.timeout`, on a clock that may stand still."""
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def check(deadline: float, may_extend: bool) -> None:
        nonlocal timer
        if (left := deadline - clock()) > 0:
            timer = loop.call_later(max(left, 0.001), check, deadline, may_extend)
        elif may_extend and left < -_GAP_SECONDS:
            # The event loop was blocked, so the awaited result may have arrived but not been read.
            timer = loop.call_later(_GAP_SECONDS, check, deadline, False)
        else:
            limit.reschedule(loop.time())

    async with asyncio.timeout(None) as limit:
        if seconds is None:
            yield limit
            return
        timer = loop.call_later(seconds, check, clock() + seconds, True)
        try:
            yield limit
        finally:
            timer.cancel()


class StoppableClock:
    """A clock like `now`, which can also be stopped to leave out a wait."""

    def __init__(self) -> None:
        self._left_out, self._stopped_at = 0.0, math.inf

    def now(self) -> float:
        return min(now(), self._stopped_at) - self._left_out

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self._stopped_at = now()
        try:
            yield
        finally:
            self._left_out += now() - self._stopped_at
            self._stopped_at = math.inf


class Stopwatch:
    """Times one piece of work, starting when the stopwatch is created."""

    def __init__(self) -> None:
        self._started, self._paused_before = _clock.read()

    @property
    def seconds(self) -> float:
        return now() - self._started

    @property
    def was_interrupted(self) -> bool:
        """Whether a pause was long enough to trip the work's own timers or break its connections.

        Brief stalls add up on a busy machine, so long work is allowed more of them.
        """
        return paused_seconds() - self._paused_before > min(max(self.seconds / 10, 1), 10)
