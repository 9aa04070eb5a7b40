"""Channels between services, and the limits that both of their ends agree on."""

import functools
from typing import Any, cast

import grpc

from proctor.rpc.tls import for_client
from proctor.settings import Tls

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
    return cast(grpc.aio.Channel, _WithToken(channel, token)) if token else channel


class _WithToken:
    """A channel that adds a bearer token to every call.

    gRPC's own call credentials need TLS, and its interceptors cost a task per call.
    """

    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self._channel, self._metadata = channel, (("authorization", f"Bearer {token}"),)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._channel, name)
        if not name.startswith(("unary_", "stream_")):
            return member
        return lambda *a, **k: functools.partial(member(*a, **k), metadata=self._metadata)

    async def __aenter__(self) -> "_WithToken":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()
