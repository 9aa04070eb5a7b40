"""Channels between services, and the limits that both of their ends agree on."""

import functools
from collections.abc import Callable
from typing import Any, cast

import grpc

from proctor import tracing
from proctor.rpc.access import PROJECT_HEADER, caller
from proctor.rpc.tls import for_client
from proctor.settings import Tls

Headers = tuple[tuple[str, str], ...]
_MAX_MESSAGE_BYTES = 64 << 20
_SHARED_OPTIONS = [
    ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
]
SERVER_OPTIONS = [
    *_SHARED_OPTIONS,
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),  # a quiet stream may be pinged
    ("grpc.so_reuseport", 0),  # a second server on the port must fail, not share it
    # A run may start 10,000 steps at once. By default, gRPC cancels the calls that a busy server
    # has not yet taken up if there are over 1,000, or after 30 seconds.
    ("grpc.server.max_pending_requests", 30_000),
    ("grpc.server.max_pending_requests_hard_limit", 30_000),
    ("grpc.server_max_unrequested_time_in_server", 600),
]


def open_channel(
    address: str, token: str = "", tls: Tls | None = None, host: str = ""
) -> grpc.aio.Channel:
    """Opens a channel. `host` is the DNS name that resolved to `address`, for TLS to verify."""
    options: list[tuple[str, object]] = [
        *_SHARED_OPTIONS,
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.enable_http_proxy", 0),
    ]
    if tls and not address.startswith("unix:") and (credentials := for_client(tls)):
        if name := tls.name or host:
            options.append(("grpc.ssl_target_name_override", name))
        channel = grpc.aio.secure_channel(address, credentials, options)
    else:
        channel = grpc.aio.insecure_channel(address, options)
    if tracing.is_on():
        channel = with_headers(channel, lambda: tuple(tracing.current.get().headers().items()))
    return with_headers(channel, lambda: bearer(token)) if token else channel


def bearer(token: str) -> Headers:
    return (("authorization", f"Bearer {token}"),) if token else ()


def for_callers_project(channel: grpc.aio.Channel) -> grpc.aio.Channel:
    """A service's calls on this channel see only what the caller whom it is serving may see."""
    return with_headers(channel, lambda: ((PROJECT_HEADER, caller.get().project),))


def with_headers(channel: grpc.aio.Channel, headers: Callable[[], Headers]) -> grpc.aio.Channel:
    return cast(grpc.aio.Channel, _WithHeaders(channel, headers))


class _WithHeaders:
    """A channel that adds headers to every call.

    gRPC's own call credentials need TLS, and its interceptors cost a task per call.
    """

    def __init__(self, channel: grpc.aio.Channel, headers: Callable[[], Headers]) -> None:
        self._channel, self._headers = channel, headers

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._channel, name)
        if not name.startswith(("unary_", "stream_")):
            return member
        return lambda *a, **k: functools.partial(self._call, member(*a, **k))

    def _call(
        self, method: Any, *request: object, metadata: Headers = (), **options: object
    ) -> Any:
        return method(*request, metadata=(*metadata, *self._headers()), **options)

    async def __aenter__(self) -> "_WithHeaders":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()
