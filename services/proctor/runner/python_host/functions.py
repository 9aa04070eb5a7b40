"""Calls an agent that is a Python function, and turns whatever it returns into JSON."""

from __future__ import annotations

import difflib
import functools
import importlib
import inspect
import os
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any

from . import frameworks
from .replies import as_reply
from .values import crash, plain

_PARAMETERS = "history", "messages", "system", "session_id"
_MAX_EVENTS = 1_000_000


class CannotCall(Exception):
    pass


class Function:
    """A call gives a dict with the agent's `reply`, its timed `events`, or an `unusable` value."""

    def __init__(self, module: str, name: str) -> None:
        target = _import(module, name)
        self._function = frameworks.as_function(target) or target
        self._wanted = _optional_parameters(self._function, name)
        is_async = inspect.iscoroutinefunction, inspect.isasyncgenfunction
        self._is_async = any(test(self._function) for test in is_async)

    def bind(self, question: str, given: Mapping[str, Any], limit: float) -> Callable[[], Any]:
        """Returns the call, whose result may have to be awaited. `limit` is in seconds."""
        call = functools.partial(self._function, question, **{n: given[n] for n in self._wanted})
        return functools.partial(_call_async if self._is_async else _call, call, limit)


class _Events(list[tuple[float, Any]]):
    """What a generator has yielded, and when. It may go on for ever, so this sets limits."""

    def __init__(self, limit: float) -> None:
        self._started, self._limit = time.monotonic(), limit

    def add(self, event: Any) -> None:
        seconds = time.monotonic() - self._started
        if seconds > self._limit + 1 or len(self) >= _MAX_EVENTS:
            raise TimeoutError(f"it was still yielding after {len(self):,} pieces")
        self.append((seconds, plain(event)))


def _call(call: Callable[[], Any], limit: float) -> Any:
    events, value = _Events(limit), call()
    if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
        return _finish(value, events)
    return _result(value, events)


async def _call_async(call: Callable[[], Any], limit: float) -> dict[str, Any]:
    events = _Events(limit)
    return await _finish(call(), events)


async def _finish(value: Any, events: _Events) -> dict[str, Any]:
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, AsyncIterator):
        try:
            async for event in value:
                events.add(event)
        finally:
            if inspect.isasyncgen(value):
                await value.aclose()
        return {"events": events}
    await frameworks.run_to_end(value)
    return _result(value, events)


def _result(value: Any, events: _Events) -> dict[str, Any]:
    if isinstance(value, Iterator):
        try:
            for event in value:
                events.add(event)
        finally:
            if inspect.isgenerator(value):
                value.close()
        return {"events": events}
    reply = as_reply(value)
    return {"unusable": repr(value)[:200]} if reply is None else {"reply": reply}


def _import(module_name: str, name: str) -> Any:
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.insert(0, here)
    try:
        module = importlib.import_module(module_name)
    except (Exception, SystemExit) as error:
        raise CannotCall(f"cannot import {module_name}: {crash(error)['crash']}") from error
    try:
        target = functools.reduce(getattr, name.split("."), module)
    except AttributeError:
        target = None
    if not _is_agent(target):
        known = sorted(
            key
            for key, value in vars(module).items()
            if inspect.isfunction(value) or frameworks.as_function(value)
        )
        near = difflib.get_close_matches(name, known, n=1)
        hint = f"did you mean '{near[0]}'?" if near else f"it has: {', '.join(known) or 'none'}"
        raise CannotCall(f"{module_name} has no function '{name}'; {hint}")
    return target


def _is_agent(target: Any) -> bool:
    return callable(target) or frameworks.as_function(target) is not None


def _optional_parameters(function: Any, name: str) -> list[str]:
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    later = list(signature.parameters)[1:]
    wanted: list[str] = [each for each in _PARAMETERS if each in later]
    try:
        signature.bind("", **dict.fromkeys(wanted))
    except TypeError as error:
        raise CannotCall(f"{name} cannot be called with just the input: {error}") from error
    return wanted
