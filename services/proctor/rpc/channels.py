"""Channels between services, and the limits that both of their ends agree on."""

import grpc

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


def open_channel(address: str) -> grpc.aio.Channel:
    options = [
        *_SHARED_OPTIONS,
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.enable_http_proxy", 0),
    ]
    return grpc.aio.insecure_channel(address, options)
