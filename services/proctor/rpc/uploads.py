"""Sends a stream of requests."""

import asyncio
import contextlib
from collections.abc import AsyncIterable
from typing import TypeVar

import grpc

Request = TypeVar("Request")
Response = TypeVar("Response")
# If the peer goes during a write, gRPC makes up an INTERNAL status, which no caller would retry.
_BROKEN_WRITE = "Internal error from Core"


async def send(
    call: "grpc.aio.StreamUnaryCall[Request, Response]", requests: AsyncIterable[Request]
) -> Response:
    """Given the iterator itself, gRPC would report an error in it as a cancellation."""
    try:
        # If a write fails, the response says why the call has ended.
        with contextlib.suppress(asyncio.InvalidStateError, grpc.aio.InternalError):
            async for request in requests:
                await call.write(request)
            await call.done_writing()
        return await call
    except grpc.aio.AioRpcError as error:
        if error.details() != _BROKEN_WRITE:
            raise
        metadata = error.initial_metadata(), error.trailing_metadata()
        raise grpc.aio.AioRpcError(
            grpc.StatusCode.UNAVAILABLE, *metadata, "the connection broke"
        ) from error
    finally:
        call.cancel()
