"""Words the storage's faults. Only a local user is told where the storage is."""

from collections.abc import Callable

import structlog

from proctor.settings import Settings

# Makes an error's message from a summary, and from details that may name a path, host or URL.
Describe = Callable[[str, str], str]


def describer(settings: Settings) -> Describe:
    return in_full if settings.embedded and not settings.has_tokens else _logged


def in_full(summary: str, details: str) -> str:
    return f"{summary}: {details}"


def _logged(summary: str, details: str) -> str:
    structlog.get_logger().warning(summary, cause=details)
    return f"{summary}; the server's log has the details"
