"""Spans that are recorded with OpenTelemetry's SDK.

Neither the provider nor the current span is made global. Otherwise Anthropic's SDK would add spans
of its own, which can hold prompts, and send our trace ids to the model's provider.
"""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Self

from opentelemetry import baggage, trace
from opentelemetry.baggage.propagation import W3CBaggagePropagator
from opentelemetry.context import Context
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from proctor.display import one_line
from proctor.errors import Full
from proctor.messages import outcome_name
from proctor.tracing import RUN_ID, TRIAL_NUMBER, Attributes, Kind, Span, T, current
from proctor.v1.run_pb2 import RUN_STATE_ABORTED, RUN_STATE_MISCONFIGURED, RunState
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED

_PROPAGATOR = CompositePropagator([TraceContextTextMapPropagator(), W3CBaggagePropagator()])
_MAX_TEXT = 200


def starter(provider: trace.TracerProvider) -> Callable[..., Span]:
    return functools.partial(_RecordedSpan, provider.get_tracer("proctor"))


class _RecordedSpan(Span):
    _span: trace.Span

    def __init__(
        self,
        tracer: trace.Tracer,
        name: str,
        attributes: Attributes,
        kind: Kind,
        headers: Mapping[str, str] | None,
    ) -> None:
        if headers is None and isinstance(parent := current.get(), _RecordedSpan):
            context, inherited = trace.set_span_in_context(parent._span, Context()), parent._shared
        else:
            context = _PROPAGATOR.extract(headers or {}, Context())
            inherited = _from_baggage(context)
        attributes = _bounded({**inherited, **attributes})
        # These are set on every span below this one, in other services too.
        self._shared: Attributes = {
            key: attributes[key] for key in (RUN_ID, TRIAL_NUMBER) if key in attributes
        }
        self._span = tracer.start_span(_text(name), context, trace.SpanKind[kind], attributes)

    def __enter__(self) -> Self:
        self._token = current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.fail(error)
        elif error:
            self.set({"proctor.cancelled": True})
        self._span.end()
        current.reset(self._token)

    def set(self, attributes: Attributes) -> None:
        self._span.set_attributes(_bounded(attributes))

    def fail(self, error: BaseException) -> None:
        if not isinstance(error, Full):  # the caller only has to wait for its turn
            self._set_error(type(error).__name__)

    def result(self, message: T) -> T:
        if outcome := getattr(message, "outcome", None):
            self.set({"proctor.outcome": outcome_name(outcome).lower()})
            if outcome == OUTCOME_UNSCORED:
                self._set_error("UNSCORED")
        return message

    def run_ended(self, state: int) -> None:
        name = RunState.Name(RunState.ValueType(state)).removeprefix("RUN_STATE_")
        self.set({"proctor.run.state": name.lower()})
        if state in (RUN_STATE_ABORTED, RUN_STATE_MISCONFIGURED):
            self._set_error(name)

    def link(self, other: Span) -> None:
        if isinstance(other, _RecordedSpan):
            self._span.add_link(other._span.get_span_context())

    def headers(self) -> dict[str, str]:
        context = trace.set_span_in_context(self._span, Context())
        for key, value in self._shared.items():
            context = baggage.set_baggage(key, value, context)
        headers: dict[str, str] = {}
        _PROPAGATOR.inject(headers, context)
        return headers

    def ids(self) -> dict[str, str]:
        context = self._span.get_span_context()
        return {
            "trace_id": trace.format_trace_id(context.trace_id),
            "span_id": trace.format_span_id(context.span_id),
        }

    def _set_error(self, name: str) -> None:
        self._span.set_attribute("error.type", name)
        self._span.set_status(trace.StatusCode.ERROR, name)


def _from_baggage(context: Context) -> Attributes:
    """Reads our own entries. The rest of a client's baggage is neither recorded nor passed on."""
    found: dict[str, str | int] = {}
    if run_id := baggage.get_baggage(RUN_ID, context):
        found[RUN_ID] = str(run_id)
    if re.fullmatch("[0-9]{1,9}", number := str(baggage.get_baggage(TRIAL_NUMBER, context))):
        found[TRIAL_NUMBER] = int(number)
    return found


def _bounded(attributes: Attributes) -> Attributes:
    return {key: _text(each) if isinstance(each, str) else each for key, each in attributes.items()}


def _text(text: str) -> str:
    """A huge or malformed name, from a client or an agent, would spoil a whole batch of spans."""
    return text if len(text) <= _MAX_TEXT and text.isprintable() else one_line(text, _MAX_TEXT)
