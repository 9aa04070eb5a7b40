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
from collections.abc import Callable, Mapping
from typing import Any

from proctor import shortages
from proctor.display import one_line, suggestion
from proctor.errors import Misconfigured, NotReady
from proctor.models.prices import load_price_list
from proctor.models.providers.failures import is_account_limit
from proctor.runner.answering.base import (
    PAUSED,
    Ask,
    Resources,
    answered,
    failed,
    history,
    messages,
    reported_spend,
    system_prompt,
    unscored,
)
from proctor.runner.answering.lock import SharedExclusiveLock
from proctor.v1.agent_pb2 import Agent, PythonAgent
from proctor.v1.runner_pb2 import AskAgentRequest
from proctor.v1.trial_pb2 import OUTCOME_PASSED, Answer
from proctor_supervisor import awake

_BLOCKED = "another call blocks the async agent's event loop; make it a plain `def`"
CallResult = tuple[Any, BaseException | None, float]  # return value, exception, seconds
_FILES_PER_CALL = 4  # a connection, and an event loop of its own
_TASK_PREFIX = "agent "


class _Shortage(Exception):
    pass


async def prepare(agent: Agent, resources: Resources) -> Ask:
    if not resources.settings.embedded:
        raise NotReady("a server runs no Python agents, since they have no sandbox; drop --server")
    function = await asyncio.to_thread(_import, agent.python)
    await asyncio.to_thread(load_price_list)
    wanted = _optional_parameters(function, agent.python)

    lock = SharedExclusiveLock()

    async def ask(request: AskAgentRequest) -> Answer:
        # After a shortage, try again alone: other calls may have held the missing resource.
        for acquire in (lock.shared, lock.exclusive):
            try:
                async with acquire(), shortages.reserve_call_files(_FILES_PER_CALL):
                    watch = awake.Stopwatch()
                    answer = await ask_once(request)
            except _Shortage as shortage:
                reason = f"this machine seems to have run out of a resource: the agent {shortage}"
                continue
            if answer.outcome == OUTCOME_PASSED or not watch.was_interrupted:
                return answer
            reason = f"{PAUSED} ({answer.reason})"
            break
        # The agent runs in our process, so it could fake a shortage or a pause.
        return unscored(reason, counts_as_zero=True, retryable=True)

    async def ask_once(request: AskAgentRequest) -> Answer:
        question, limit = request.question, request.timeout_seconds
        extras = {"history": history(question), "messages": messages(question)}
        given = {**extras, "system": system_prompt(agent, question)}
        call = functools.partial(function, question.input, **{name: given[name] for name in wanted})
        running = _Call(call, agent.name)
        try:
            if not await running.has_started(limit):
                return unscored(_BLOCKED, counts_as_zero=not running.is_blocked_by_another_agent)
            async with awake.timeout(limit):
                reply, error, seconds = await asyncio.wrap_future(running.future)
        except TimeoutError:
            if running.is_blocked_by_another_agent:
                return unscored(_BLOCKED, counts_as_zero=False)
            return failed(f"gave no answer in {limit:g} s", limit)
        finally:
            running.future.cancel()
        if error is not None:
            how = one_line(f"raised {type(error).__name__}: {error}")
            if is_account_limit(error):
                raise Misconfigured(f"{agent.name} {how}")
            if shortages.is_shortage(error):
                raise _Shortage(how)
            return failed(how, seconds)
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


class _Call:
    """One call of the agent, on a daemon thread so that a hung call cannot block our exit."""

    def __init__(self, call: Callable[[], Any], agent_name: str) -> None:
        self.future: concurrent.futures.Future[CallResult] = concurrent.futures.Future()
        self._queued = self._is_async = inspect.iscoroutinefunction(call)
        self._task_name = _TASK_PREFIX + agent_name
        try:
            threading.Thread(target=self._run, args=(call, _agents_loop()), daemon=True).start()
        except RuntimeError as error:
            raise _Shortage(f"could not be called: {error}") from error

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
