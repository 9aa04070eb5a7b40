"""Sets up OpenTelemetry's SDK, which reads most of the standard variables by itself."""

import asyncio
import contextlib
import logging
import math
import threading
import time
from collections.abc import AsyncIterator
from importlib import metadata

import structlog
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from proctor.tracing import setting

_FLUSH_SECONDS = 3
_SECONDS_BETWEEN_WARNINGS = 60
_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
log = structlog.get_logger()


@contextlib.asynccontextmanager
async def provider(service: str) -> AsyncIterator[TracerProvider | None]:
    """Yields None after a warning if a variable is wrong: it may be meant for another program."""
    sdk_log = logging.getLogger("opentelemetry")
    sdk_log.handlers, sdk_log.propagate = [_Warnings()], False
    try:
        tracers = TracerProvider(resource=_resource(service), shutdown_on_exit=False)
        tracers.add_span_processor(BatchSpanProcessor(_exporter()))
    except Exception as error:  # each exporter has errors of its own
        log.warning("traces are off", cause=str(error))
        tracers = None
    try:
        yield tracers
    finally:
        if tracers:
            await _flush(tracers)


def _resource(service: str) -> Resource:
    defaults = {"service.name": service, "service.version": metadata.version("proctor-evals")}
    return Resource.create(defaults).merge(OTELResourceDetector().detect())


def _exporter() -> SpanExporter:
    if (name := setting("OTEL_TRACES_EXPORTER").lower()) not in ("", "otlp"):
        raise ValueError(f"OTEL_TRACES_EXPORTER must be otlp or none, not '{name}'")
    protocol = setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    if not (name := _EXPORTERS.get(protocol or "http/protobuf", "")):
        raise ValueError(f"the OTLP protocol must be http/protobuf or grpc, not '{protocol}'")
    exporters = metadata.entry_points(group="opentelemetry_traces_exporter")
    exporter: SpanExporter = exporters[name].load()()
    return exporter


async def _flush(tracers: TracerProvider) -> None:
    # The SDK would wait 30 s for a slow collector. A daemon thread does not hold up the exit.
    flushing = threading.Thread(target=tracers.shutdown, daemon=True)
    flushing.start()
    await asyncio.to_thread(flushing.join, _FLUSH_SECONDS)
    if flushing.is_alive():
        log.warning("the collector did not take the last spans in time")


class _Warnings(logging.Handler):
    """Logs the SDK's warnings, but seldom, since a collector may be down for hours."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self._logged_at: dict[tuple[str, int], float] = {}

    def emit(self, record: logging.LogRecord) -> None:
        source, now = (record.name, record.lineno), time.monotonic()
        if now - self._logged_at.get(source, -math.inf) < _SECONDS_BETWEEN_WARNINGS:
            return
        self._logged_at[source] = now
        cause = record.getMessage()
        if "header" in cause.lower():  # the SDK quotes a malformed header, which may hold a key
            cause = "a header is refused; OTEL_EXPORTER_OTLP_HEADERS takes NAME=VALUE,NAME=VALUE"
        log.warning("traces may be lost", cause=cause)
