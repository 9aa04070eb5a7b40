"""Sends a stream of requests."""

import asyncio
import contextlib
from collections.abc import AsyncIterable
from typing import TypeVar

import grpc

Request = TypeVar("Request")
Response = TypeVar("Response")


async def send(
    call: "grpc.aio.StreamUnaryCall[Request, Response]", requests: AsyncIterable[Request]
) -> Response:
    """Given the iterator itself, gRPC would report an error in it as a cancellation."""
    try:
        with contextlib.suppress(asyncio.InvalidStateError):  # the response says why it has ended
            async for request in requests:
                await call.write(request)
            await call.done_writing()
        return await call
    finally:
        call.cancel()
