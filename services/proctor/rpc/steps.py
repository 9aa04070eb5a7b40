"""Keeps a worker's steps alive across the calls that ask for them."""

import asyncio
import collections
import contextlib
import contextvars
import secrets
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

import structlog

from proctor import tracing
from proctor.errors import Aborted, BadInput, Full, ProctorError, Unavailable
from proctor.rpc.accounts import Accounts
from proctor.rpc.slots import FairSlots
from proctor.tasks import TaskSet, stop
from proctor.v1.step_pb2 import Charge, StepId
from proctor.v1.trajectory_pb2 import LiveStep

T = TypeVar("T")
Work = Callable[[], Coroutine[Any, Any, T]]
_Key = tuple[str, str]
_Event = str | Charge | LiveStep
# Recent results are kept, because a scheduler may be lost before it has recorded one.
_RECENT_SHORT_STEPS = 256
log = structlog.get_logger()


@dataclass
class _Step:
    task: asyncio.Task[Any]
    try_number: int
    callers: int = 0
    charge: Charge | None = None
    # Each listener has a queue of events. None means that the step has ended.
    listeners: list[asyncio.Queue[_Event | None]] = field(default_factory=list)
    delivered: bool = False
    span: tracing.Span = tracing.NO_SPAN
    expiry: asyncio.TimerHandle | None = None

    def publish(self, event: _Event | None) -> None:
        for listener in self.listeners:
            listener.put_nowait(event)


_current: contextvars.ContextVar[_Step | None] = contextvars.ContextVar("step", default=None)


def progress(message: str) -> None:
    """Reports progress to the current step's listeners. Outside a step, logs the message."""
    if step := _current.get():
        step.publish(message)
    else:
        log.warning(message)


def charge(usd: float) -> None:
    """Reports the current step's total spend so far to its listeners."""
    if (step := _current.get()) and step.charge and usd > step.charge.spent_usd:
        step.charge = Charge(start_id=step.charge.start_id, spent_usd=usd)
        step.publish(step.charge)


def report_live(live: LiveStep) -> None:
    """Tells the current step's listeners what its agent has just said or done."""
    if step := _current.get():
        step.publish(live)


class Steps:
    def __init__(self, slots: FairSlots, accounts: Accounts, grace_seconds: float) -> None:
        self.draining = self._closed = False
        self._slots, self._accounts, self._grace_seconds = slots, accounts, grace_seconds
        self._steps: dict[_Key, _Step] = {}
        self._recent: collections.deque[tuple[_Key, _Step]] = collections.deque()
        self._tasks = TaskSet()

    async def attach(self, step_id: StepId, work: Work[Any], response: type[T]) -> AsyncIterator[T]:
        """Starts a long step, or joins it if it exists. Yields its progress, then its result.

        `response` has the fields `charge`, `progress` and `result`, and `live` if `work` calls
        `report_live`.
        """
        respond: Callable[..., T] = response
        if step := self._find(step_id):
            tracing.current.get().link(step.span)  # which may be in a former scheduler's trace
        else:
            step = self._start_long(step_id, work)
        events: asyncio.Queue[_Event | None] = asyncio.Queue()
        step.listeners.append(events)
        with self._attached(step_id, step), contextlib.ExitStack() as stack:
            stack.callback(step.listeners.remove, events)
            yield respond(charge=step.charge)
            while (
                not (step.task.done() and events.empty())
                and (item := await events.get()) is not None
            ):
                if isinstance(item, str):
                    yield respond(progress=item)
                elif isinstance(item, Charge):
                    yield respond(charge=item)
                else:
                    yield respond(live=item)
            step.delivered = True
            if not step.task.cancelled() and isinstance(step.task.exception(), Unavailable):
                self._forget(_key(step_id), step)  # its caller will call again
            yield respond(result=self._result(step))

    def call_short(
        self, step_id: StepId, work: Work[T], deliver: Callable[[T | Exception], None]
    ) -> Callable[[], None]:
        """Starts or joins a short step, which needs no slot, and calls `deliver` when it ends.

        Returns a function that detaches the caller before the result is delivered.
        """
        if step := self._find(step_id):
            with _span("rejoin", step_id, dict(step_id.trace_headers)) as span:
                span.link(step.span)
        else:
            step = self._start_short(step_id, work)
        key = _key(step_id)
        self._add_caller(step_id, step)

        def end(_: object) -> None:
            self._remove_caller(key, step)
            step.delivered = True
            try:
                result = self._result(step)
            except Exception as error:
                if not isinstance(error, ProctorError):
                    log.exception("step failed", **_ids(step_id))
                self._forget(key, step)
                return deliver(error)
            self._recent.append((key, step))
            if len(self._recent) > _RECENT_SHORT_STEPS:
                self._forget(*self._recent.popleft())
            return deliver(result)

        def detach() -> None:
            if step.task.remove_done_callback(end):
                self._remove_caller(key, step)

        step.task.add_done_callback(end)
        return detach

    def of_run(self, run_id: str) -> list[StepId]:
        """Lists the run's steps, and restarts the grace period of each."""
        found = []
        for (run, name), step in self._steps.items():
            if run == run_id:
                found.append(StepId(run_id=run, name=name, try_number=step.try_number))
                with self._attached(found[-1], step):
                    pass
        return found

    async def cancel(self, run_id: str) -> None:
        steps = [step for (run, _), step in self._steps.items() if run == run_id]
        await stop(step.task for step in steps)
        for step in steps:
            step.delivered = True  # no caller will fetch the result

    async def drain(self) -> None:
        """Refuses new long steps, and waits until every result is fetched or abandoned."""
        self.draining = True
        while not all(step.delivered for step in self._steps.values()):  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def aclose(self) -> None:
        self.draining = self._closed = True
        await self._tasks.aclose()

    def _find(self, step_id: StepId) -> _Step | None:
        if not (step_id.run_id and step_id.name):
            raise BadInput("a step needs a run id and a name", field="step")
        if self._closed:
            raise Unavailable("the worker is stopping")
        step = self._steps.get(_key(step_id))
        return None if step and step.task.done() and step_id.try_number > step.try_number else step

    def _start_long(self, step_id: StepId, work: Work[Any]) -> _Step:
        if self.draining:
            raise Full("this worker is about to stop")
        self._slots.take(step_id.run_id)

        async def run() -> Any:
            structlog.contextvars.bind_contextvars(**_ids(step_id))
            _current.set(step)
            with _span("work", step_id) as step.span:
                log.info("step started")
                try:
                    return step.span.result(await work())
                finally:
                    log.info("step ended")

        def end(_: object) -> None:
            self._slots.release(step_id.run_id)
            step.publish(None)

        step = self._start(step_id, run())
        step.charge = Charge(start_id=secrets.token_hex(8))
        step.task.add_done_callback(end)
        return step

    def _start_short(self, step_id: StepId, work: Work[Any]) -> _Step:
        if not tracing.is_on():
            return self._start(step_id, work())

        async def run() -> Any:
            with _span("work", step_id, dict(step_id.trace_headers)) as step.span:
                return step.span.result(await work())

        step = self._start(step_id, run())
        return step

    def _start(self, step_id: StepId, job: Coroutine[Any, Any, Any]) -> _Step:
        with self._accounts.paying_for(step_id):
            step = self._steps[_key(step_id)] = _Step(self._tasks.start(job), step_id.try_number)
        return step

    def _result(self, step: _Step) -> Any:
        if not step.task.cancelled():
            return step.task.result()
        if self._closed:
            raise Unavailable("the worker is stopping")
        raise Aborted("the step was cancelled")

    @contextlib.contextmanager
    def _attached(self, step_id: StepId, step: _Step) -> Iterator[None]:
        self._add_caller(step_id, step)
        try:
            yield
        finally:
            self._remove_caller(_key(step_id), step)

    def _add_caller(self, step_id: StepId, step: _Step) -> None:
        step.try_number = max(step.try_number, step_id.try_number)
        step.callers += 1
        if step.expiry:
            step.expiry.cancel()

    def _remove_caller(self, key: _Key, step: _Step) -> None:
        step.callers -= 1
        if not step.callers and self._steps.get(key) is step:
            loop = asyncio.get_running_loop()
            step.expiry = loop.call_later(self._grace_seconds, self._forget, key, step)

    def _forget(self, key: _Key, step: _Step) -> None:
        if self._steps.get(key) is step:
            del self._steps[key]
        if step.expiry:
            step.expiry.cancel()
        step.task.cancel()


def _span(name: str, step_id: StepId, headers: dict[str, str] | None = None) -> tracing.Span:
    """A worker's own span of a step. Unlike an RPC's, it lasts when the scheduler has gone."""
    attributes: tracing.Attributes = {
        tracing.RUN_ID: step_id.run_id,
        tracing.TRIAL_NUMBER: step_id.trial,
        tracing.STEP_NAME: step_id.name,
    }
    kind: tracing.Kind = "INTERNAL" if headers is None else "SERVER"
    return tracing.span(name, attributes, kind, headers)


def _ids(step_id: StepId) -> dict[str, Any]:
    return {"run": step_id.run_id, "trial": step_id.trial, "step": step_id.name}


def _key(step_id: StepId) -> _Key:
    return step_id.run_id, step_id.name
