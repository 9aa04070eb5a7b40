"""Two-way byte streams, and joining them."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Pipe:
    """No bytes, read or written, mean the end of that direction. A break raises OSError."""

    read: Callable[[], Awaitable[bytes]]
    write: Callable[[bytes], Awaitable[None]]
    close: Callable[[], object]


def socket_pipe(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> Pipe:
    async def write(data: bytes) -> None:
        if data:
            writer.write(data)
            await writer.drain()
        else:
            writer.write_eof()

    return Pipe(lambda: reader.read(256 << 10), write, writer.close)


async def splice(left: Pipe, right: Pipe) -> None:
    """Copies both ways until both have ended or one breaks, then closes both."""

    async def copy(source: Pipe, sink: Pipe) -> None:
        while data := await source.read():
            try:
                await sink.write(data)
            except OSError:
                return  # its last words may still be on their way back
        with contextlib.suppress(OSError):
            await sink.write(b"")

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(copy(left, right))
            group.create_task(copy(right, left))
    except* OSError:
        pass  # the other side learns of it by being closed
    finally:
        left.close()
        right.close()
