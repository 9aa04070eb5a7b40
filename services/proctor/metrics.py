"""Prometheus metrics. Until `serve` is called, recording one does nothing and costs no import."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from proctor.errors import NotReady

_SECONDS = 0.01, 0.05, 0.25, 1, 2.5, 5, 15, 60, 180, 600, 1800
# Each metric's type, labels and help text. No label holds text from a user.
METRICS = {
    "runs_owned": ("Gauge", (), "Unfinished runs that this scheduler carries out"),
    "trials_queued": ("Gauge", (), "Trials of those runs that have not begun"),
    "steps_queued": ("Gauge", ("worker",), "Steps that wait for a worker to have room"),
    "steps_running": ("Gauge", ("worker",), "Steps that hold a slot of a worker"),
    "runs": ("Counter", ("state",), "Runs that have ended"),
    "trials": ("Counter", ("kind", "outcome"), "Trials that have ended"),
    "takeovers": ("Counter", (), "Runs taken over from another scheduler"),
    "step_seconds": ("Histogram", ("step",), "Time from asking for a step to its result"),
    "dollars": ("Counter", (), "Spend that has been recorded"),
    "tokens": ("Counter", ("kind",), "Tokens of this process's model calls"),
    "sandbox_start_seconds": ("Histogram", ("backend",), "Time that sandboxes took to start"),
    "sandbox_failed_starts": ("Counter", ("backend",), "Sandboxes that did not start"),
    "refused_calls": ("Counter", (), "Calls with no token, a wrong one, or an insufficient role"),
}
_served: dict[str, Any] = {}


def serve(host: str, port: int) -> int:
    """Starts the metrics server, and returns its port."""
    import prometheus_client

    for name, (kind, labels, meaning) in METRICS.items():
        options = {"buckets": _SECONDS} if kind == "Histogram" else {}
        _served[name] = getattr(prometheus_client, kind)(
            name, meaning, labels, namespace="proctor", **options
        )
    try:
        return prometheus_client.start_http_server(port, host)[0].server_port
    except OSError as error:
        raise NotReady(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error


def add(name: str, *labels: str, amount: float = 1) -> None:
    if _served:
        _series(name, labels).inc(amount)


@contextlib.contextmanager
def counting(name: str, *labels: str) -> Iterator[None]:
    """Adds one to a gauge until the block ends."""
    add(name, *labels)
    try:
        yield
    finally:
        add(name, *labels, amount=-1)


@contextlib.contextmanager
def timing(name: str, *labels: str) -> Iterator[None]:
    started = time.monotonic()
    yield
    if _served:
        _series(name, labels).observe(time.monotonic() - started)


def _series(name: str, labels: tuple[str, ...]) -> Any:
    return _served[name].labels(*labels) if labels else _served[name]
