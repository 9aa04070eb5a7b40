"""Serves an agent's function from its own interpreter. Calls run at the same time."""

from __future__ import annotations

import asyncio
import inspect
import threading
import time
from concurrent.futures import Future
from typing import Any

from .functions import CannotCall, Function
from .values import crash
from .wire import Wire


def main() -> None:
    """A call is three requests: `start`, which is answered once it runs, `wait` and `cancel`."""
    wire, loop = Wire(), asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    calls: dict[str, _Call] = {}
    for request in wire:
        if request["do"] == "load":
            try:
                function = Function(request["module"], request["function"])
                wire.answer(request, {})
            except CannotCall as error:
                wire.answer(request, {"problem": str(error)})
        elif request["do"] == "start":
            calls[request["call"]] = _Call(function, request, wire, loop)
        elif request["do"] == "wait":
            calls[request["call"]].answer_when_done(request)
        else:
            calls.pop(request["call"]).cancel()


class _Call:
    def __init__(
        self, function: Function, start: dict[str, Any], wire: Wire, loop: asyncio.AbstractEventLoop
    ) -> None:
        self._start, self._wire, self._loop = start, wire, loop
        self._call = function.bind(start["question"], start["given"], start["limit"])
        self._is_async = inspect.iscoroutinefunction(self._call)
        self._result: Future[dict[str, Any]] = Future()
        self._job: Future[dict[str, Any]] | None = None
        self._started = 0.0
        threading.Thread(target=self._run, daemon=True).start()

    def answer_when_done(self, request: dict[str, Any]) -> None:
        self._result.add_done_callback(lambda done: self._wire.answer(request, done.result()))

    def cancel(self) -> None:
        if self._job:
            self._job.cancel()

    def _run(self) -> None:
        try:
            if not self._is_async:
                self._begin()
            result = self._call()
            if inspect.isawaitable(result):
                self._job = asyncio.run_coroutine_threadsafe(self._awaited(result), self._loop)
                result = self._job.result()
        except BaseException as error:
            result = crash(error)
        self._result.set_result({"seconds": time.monotonic() - self._started, **result})

    async def _awaited(self, job: Any) -> dict[str, Any]:
        if self._is_async:  # only now, since another call may have blocked the loop
            self._begin()
        try:
            return {**await job, "seconds": time.monotonic() - self._started}
        except BaseException as error:  # a SystemExit would end the loop that all calls share
            return crash(error)

    def _begin(self) -> None:
        self._wire.answer(self._start, {})
        self._started = time.monotonic()
