"""Logs go to standard error: in columns for a terminal, as JSON lines otherwise."""

import logging
import os
import sys

import structlog

from proctor import tracing
from proctor.errors import BadInput

_LEVELS = ("debug", "info", "warning", "error", "critical")


def configure(default_level: str) -> None:
    level = os.environ.get("LOG_LEVEL", "").lower().replace("warning", "warn") or default_level
    level = "warning" if level == "warn" else level
    if level not in _LEVELS:
        raise BadInput(f"LOG_LEVEL must be one of {', '.join(_LEVELS)}, not '{level}'")
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(
            exception_formatter=structlog.dev.plain_traceback, repr_native_str=True
        )
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            lambda _logger, _method, event: {**event, **tracing.current.get().ids()},
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            renderer,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(getattr(logging, level.upper())),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
