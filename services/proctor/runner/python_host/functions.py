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
from .values import crash, is_record, plain

_PARAMETERS = "history", "messages", "system", "session_id"
_REPLY_KEYS = (
    *("output", "tool_calls", "context", "messages", "state", "structured_response"),
    *("usage", "model", "cost_usd", "service_tier", "speed"),
)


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

    def bind(self, question: str, given: Mapping[str, Any]) -> Callable[[], Any]:
        """Returns the call, ready to be made. Its result may have to be awaited."""
        call = functools.partial(self._function, question, **{n: given[n] for n in self._wanted})
        return functools.partial(_call_async if self._is_async else _call, call)


def _call(call: Callable[[], Any]) -> Any:
    started = time.monotonic()
    value = call()
    if inspect.isawaitable(value) or isinstance(value, AsyncIterator):
        return _finish(value, started)
    return _result(value, started)


async def _call_async(call: Callable[[], Any]) -> dict[str, Any]:
    started = time.monotonic()
    return await _finish(call(), started)


async def _finish(value: Any, started: float) -> dict[str, Any]:
    if inspect.isawaitable(value):
        value = await value
    if isinstance(value, AsyncIterator):
        return {"events": [(time.monotonic() - started, plain(each)) async for each in value]}
    await frameworks.run_to_end(value)
    return _result(value, started)


def _result(value: Any, started: float) -> dict[str, Any]:
    if isinstance(value, Iterator):
        return {"events": [(time.monotonic() - started, plain(each)) for each in value]}
    reply = frameworks.as_reply(value) or _as_reply(value)
    if isinstance(value, list) or (reply.get("output") is None and not reply.get("messages")):
        return {"unusable": repr(value)[:200]}
    return {"reply": {key: plain(reply[key]) for key in _REPLY_KEYS if key in reply}}


def _as_reply(value: Any) -> Mapping[str, Any]:
    if is_record(value):
        fields: dict[str, Any] = plain(value)
        return fields if "output" in fields else {"output": fields}
    reply = value if isinstance(value, Mapping) else {"output": value}
    output = reply.get("output")
    return {**reply, "output": str(output)} if isinstance(output, (int, float)) else reply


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
