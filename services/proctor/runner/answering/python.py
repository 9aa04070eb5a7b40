"""An agent that is the user's function. It never runs on our event loop, which it could block."""

import asyncio
import concurrent.futures
import contextlib
import functools
import importlib
import inspect
import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from proctor.display import one_line, suggestion
from proctor.errors import NotReady
from proctor.models.spend import load_price_list
from proctor.runner.answering.base import (
    Ask,
    Resources,
    answered,
    failed,
    history,
    messages,
    reported_spend,
)
from proctor.v1.agent_pb2 import Agent, PythonAgent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import Answer

Ending = tuple[Any, BaseException | None, float]  # what it returned, what it raised, its seconds


async def prepare(agent: Agent, resources: Resources) -> Ask:
    if not resources.settings.embedded:
        raise NotReady("a server runs no Python agent, since that has no sandbox; drop --server")
    function = await asyncio.to_thread(_import, agent.python)
    await asyncio.to_thread(load_price_list)
    wanted = _optional_parameters(function, agent.python)

    async def ask(request: AskAgentRequest) -> Answer:
        question, limit = request.question, request.timeout_seconds
        extras = {"history": history(question), "messages": messages(question)}
        given = {**extras, "system": agent.system_prompt}
        call = functools.partial(function, question.input, **{name: given[name] for name in wanted})
        try:
            reply, error, seconds = await asyncio.wait_for(asyncio.wrap_future(_start(call)), limit)
        except TimeoutError:
            return failed(f"gave no answer in {limit:g} s", limit)
        if error is not None:
            return failed(one_line(f"raised {type(error).__name__}: {error}"), seconds)
        spend = reported_spend(reply, request.prices)
        output = reply.get("output") if isinstance(reply, Mapping) else reply
        if not isinstance(output, str | int | float):
            return failed(f"returned {one_line(repr(reply), 80)}, not text or an 'output'", seconds)
        return answered(str(output), seconds, spend)

    return ask


def _import(agent: PythonAgent) -> Any:
    if (here := os.getcwd()) not in sys.path:  # noqa: PTH109
        sys.path.insert(0, here)
    try:
        module = importlib.import_module(agent.module)
    except (Exception, SystemExit) as error:
        raise NotReady(f"cannot import {agent.module}: {type(error).__name__}: {error}") from error
    try:
        function = functools.reduce(getattr, agent.function.split("."), module)
    except AttributeError:
        function = None
    if not callable(function):
        known = [name for name, value in vars(module).items() if inspect.isfunction(value)]
        hint = suggestion(agent.function, known)
        raise NotReady(f"{agent.module} has no function '{agent.function}'; {hint}")
    return function


def _optional_parameters(function: Any, agent: PythonAgent) -> list[str]:
    try:
        signature = inspect.signature(function)
    except ValueError:
        return []
    later = list(signature.parameters)[1:]
    wanted: list[str] = [name for name in ("history", "messages", "system") if name in later]
    try:
        signature.bind("", **dict.fromkeys(wanted))
    except TypeError as error:
        raise NotReady(f"{agent.function} cannot be called with just the input: {error}") from error
    return wanted


def _start(call: Callable[[], Any]) -> concurrent.futures.Future[Ending]:
    """A daemon thread per call, so that one that never returns holds up nothing, not even exit."""
    ending: concurrent.futures.Future[Ending] = concurrent.futures.Future()

    async def awaited(job: Any) -> tuple[Any, BaseException | None]:
        try:
            return await job, None
        except BaseException as error:  # a SystemExit would end the loop that all calls share
            return None, error

    def run() -> None:
        started = time.perf_counter()
        try:
            reply, error = call(), None
            if inspect.isawaitable(reply):
                job = asyncio.run_coroutine_threadsafe(awaited(reply), loop)
                ending.add_done_callback(lambda _: job.cancel())
                reply, error = job.result()
        except BaseException as raised:
            reply, error = None, raised
        with contextlib.suppress(concurrent.futures.InvalidStateError):  # it came too late
            ending.set_result((reply, error, time.perf_counter() - started))

    loop = _agents_loop()
    threading.Thread(target=run, daemon=True).start()
    return ending


@functools.cache
def _agents_loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since an agent may keep a client that is bound to it."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
