"""Serves a suite's tools and checks for one trial, one request at a time."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .schemas import checked, describe_tool
from .values import crash, plain
from .wire import Wire


class _CallsHidden(BaseException):
    """It is no Exception, so that a check cannot catch it by accident and go on to a verdict."""


class _Record(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"there is no '{name}' here, only: {', '.join(self)}")
        return self[name]


class _Hidden:
    """Stands in for tool calls that Proctor cannot see. Any use of it ends the check."""

    def _refuse(self, *_: object) -> Any:
        raise _CallsHidden

    __iter__ = __len__ = __bool__ = __getitem__ = __contains__ = __eq__ = __repr__ = _refuse


class _Suite:
    def load(self, file: str, state_file: str) -> dict[str, Any]:
        module = _module(file)
        self._state = json.loads(Path(state_file).read_bytes()) if state_file else {}
        self._tools = {
            name: value
            for name, value in vars(module).items()
            if inspect.isfunction(value) and not name.startswith("_")
            if list(inspect.signature(value).parameters)[:1] == ["state"]
            if value.__module__ == module.__name__
        }
        self._described = {name: describe_tool(tool) for name, tool in self._tools.items()}
        return {"tools": self._described}

    def call(self, name: str, arguments: Any) -> dict[str, Any]:
        try:
            arguments = checked(arguments, self._described[name]["parameters"])
            result = _awaited(self._tools[name](self._state, **arguments))
        except ValueError as error:
            return {"refusal": str(error)}
        return {"result": plain(result)}

    def state(self) -> dict[str, Any]:
        return {"state": plain(self._state)}

    def check(self, file: str, function: str, trajectory: dict[str, Any]) -> dict[str, Any]:
        given = _Record(trajectory)
        for part in given, *(messages := [_Record(each) for each in given["messages"]]):
            calls = part["tool_calls"]
            part["tool_calls"] = _Hidden() if calls is None else [_Record(c) for c in calls]
        given["messages"], given["turns"] = messages, [_Record(each) for each in given["turns"]]
        try:
            verdict = _awaited(getattr(_module(file), function)(given))
        except _CallsHidden:
            return {"lacks_tool_calls": True}
        if hasattr(verdict, "item") and not isinstance(verdict, Mapping):  # one of NumPy's scalars
            verdict = verdict.item()
        return {"verdict": plain(verdict)}


def main() -> None:
    wire, suite = Wire(), _Suite()
    for request in wire:
        arguments = {key: value for key, value in request.items() if key not in ("id", "do")}
        try:
            response = getattr(suite, request["do"])(**arguments)
        except BaseException as error:
            response = crash(error)
        wire.answer(request, response)


@functools.cache
def _module(file: str) -> Any:
    path = Path(file).resolve()
    sys.path.insert(0, str(path.parent))
    # The prefix keeps a file such as `types.py` from replacing a module that is in use.
    spec = importlib.util.spec_from_file_location(f"suite_{path.stem}", path)
    assert spec
    assert spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _awaited(value: Any) -> Any:
    return _loop().run_until_complete(value) if inspect.isawaitable(value) else value


@functools.cache
def _loop() -> Any:
    import asyncio  # a slow import, which most suites do not need

    return asyncio.new_event_loop()
