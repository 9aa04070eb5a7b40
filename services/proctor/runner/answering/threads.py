"""Calls a Python agent in Proctor's process, but not on its event loop, which it could block."""

import asyncio
import concurrent.futures
import contextlib
import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any

from proctor_supervisor import awake

CallResult = tuple[Any, BaseException | None, float]  # return value, exception, seconds
_TASK_PREFIX = "agent "


class Shortage(Exception):
    """This machine seems to have run out of something that the call needs."""


class ThreadCall:
    """One call of the agent, on a daemon thread so that a hung call cannot block our exit."""

    def __init__(self, call: Callable[[], Any], agent_name: str) -> None:
        self.future: concurrent.futures.Future[CallResult] = concurrent.futures.Future()
        self._queued = self._is_async = inspect.iscoroutinefunction(call)
        self._task_name = _TASK_PREFIX + agent_name
        try:
            threading.Thread(target=self._run, args=(call, _agents_loop()), daemon=True).start()
        except RuntimeError as error:
            raise Shortage(f"could not be called: {error}") from error

    @property
    def is_blocked_by_another_agent(self) -> bool:
        task = asyncio.current_task(_agents_loop()) if self._is_async else None
        name = task.get_name() if task else ""
        return name.startswith(_TASK_PREFIX) and name != self._task_name

    async def has_started(self, seconds: float) -> bool:
        """An async call may be queued behind another that blocks the agents' loop."""
        deadline = awake.now() + seconds
        while self._queued and awake.now() < deadline:  # noqa: ASYNC110 (another thread's flag)
            await asyncio.sleep(0.01)
        return not self._queued

    def _run(self, call: Callable[[], Any], loop: asyncio.AbstractEventLoop) -> None:
        started = awake.now()
        try:
            reply = call()
            result: CallResult = reply, None, awake.now() - started
            if inspect.isawaitable(reply):
                job = asyncio.run_coroutine_threadsafe(self._awaited(reply, result[2]), loop)
                self.future.add_done_callback(lambda _: job.cancel())
                result = job.result()
        except BaseException as error:
            result = None, error, awake.now() - started
        with contextlib.suppress(concurrent.futures.InvalidStateError):  # the caller has given up
            self.future.set_result(result)

    async def _awaited(self, job: Any, seconds_so_far: float) -> CallResult:
        if task := asyncio.current_task():
            task.set_name(self._task_name)
        self._queued, started = False, awake.now() - seconds_so_far
        try:
            return await job, None, awake.now() - started
        except BaseException as error:  # a SystemExit would end the loop that all calls share
            return None, error, awake.now() - started


@functools.cache
def _agents_loop() -> asyncio.AbstractEventLoop:
    """All calls share one loop, since an agent may keep a client that is bound to its loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
