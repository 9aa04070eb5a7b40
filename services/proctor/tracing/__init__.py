"""OpenTelemetry traces. Unless `exporting` turns them on, a span does nothing and costs no import.

A span holds names, numbers and the type of an error. It never holds an error's message, since that
may quote a prompt, an answer or a key.
"""

import contextlib
import contextvars
import os
from collections.abc import AsyncIterator, Callable, Mapping
from typing import TYPE_CHECKING, Literal, Self, TypeVar

if TYPE_CHECKING:
    from proctor.v1.trial_pb2 import Trial

T = TypeVar("T")
Attributes = Mapping[str, str | int | float]
Kind = Literal["INTERNAL", "CLIENT", "SERVER"]
RUN_ID, TRIAL_NUMBER, STEP_NAME = "proctor.run.id", "proctor.trial.number", "proctor.step.name"


class Span:
    """A span that records nothing. Within its `with` block, a span is the parent of new ones."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        pass

    def set(self, attributes: Attributes) -> None:
        pass

    def fail(self, error: BaseException) -> None:
        """Records an error that is handled. One that leaves the block is recorded anyway."""

    def result(self, message: T) -> T:
        """Records the message's outcome, and returns the message. UNSCORED is an error."""
        return message

    def run_ended(self, state: int) -> None:
        """Records a RunState. A run that was aborted or misconfigured is an error."""

    def link(self, other: "Span") -> None:
        pass

    def headers(self) -> dict[str, str]:
        """The W3C headers with which another service continues the trace."""
        return {}

    def ids(self) -> dict[str, str]:
        """The ids of the trace and the span, for a log line."""
        return {}


NO_SPAN = Span()
current: contextvars.ContextVar[Span] = contextvars.ContextVar("span", default=NO_SPAN)
_start: Callable[[str, Attributes, Kind, Mapping[str, str] | None], Span] | None = None


def is_on() -> bool:
    return _start is not None


@contextlib.asynccontextmanager
async def exporting(service: str) -> AsyncIterator[None]:
    """Exports spans until the block ends, if the standard variables ask for that."""
    global _start
    if is_on() or not _is_asked_for():
        yield
        return
    from proctor.tracing import export, spans

    async with export.provider(service) as provider:
        _start = spans.starter(provider) if provider else None
        try:
            yield
        finally:
            _start = None


def setting(*variables: str) -> str:
    """The value of the first of these variables that is set."""
    return next(filter(None, (os.environ.get(name, "").strip() for name in variables)), "")


def _is_asked_for() -> bool:
    exporter = setting("OTEL_TRACES_EXPORTER").lower()
    if exporter == "none" or setting("OTEL_SDK_DISABLED").lower() == "true":
        return False
    return bool(
        exporter or setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    )


def span(
    name: str,
    attributes: Attributes,
    kind: Kind = "INTERNAL",
    headers: Mapping[str, str] | None = None,
) -> Span:
    """Starts a child of the current span, or of the span that `headers` name, if they are given."""
    return _start(name, attributes, kind, headers) if _start else NO_SPAN


def run(run_id: str, epoch: int) -> Span:
    """Lasts while one scheduler owns the run."""
    return span("run", {RUN_ID: run_id, "proctor.run.epoch": epoch})


def trial(run_id: str, trial: "Trial") -> Span:
    """Starts a trace that links to the run's, since a large run would not fit into one trace."""
    if not _start:
        return NO_SPAN
    attributes: Attributes = {
        RUN_ID: run_id,
        TRIAL_NUMBER: trial.number,
        "proctor.trial.agent": trial.agent,
        "proctor.trial.repeat": trial.repeat,
    }
    root = span("trial", attributes, headers={})
    root.link(current.get())
    return root


def step(kind: str, name: str) -> Span:
    return span(f"step {kind}", {STEP_NAME: name}) if _start else NO_SPAN


def step_try(number: int) -> Span:
    return span("try", {"proctor.step.try": number}, "CLIENT") if _start else NO_SPAN
