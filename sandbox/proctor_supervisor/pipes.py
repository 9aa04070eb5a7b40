"""Two-way byte streams, and a function that joins two of them."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Pipe:
    """Reading or writing b"" marks the end of that direction. A broken pipe raises OSError."""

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


async def input_pipe(resources: contextlib.ExitStack) -> tuple[int, Pipe]:
    """Returns a descriptor for a command's standard input, and the pipe that writes to it."""
    reading, writing = os.pipe()  # with a socket, the command could not open /dev/stdin
    resources.callback(os.close, reading)
    transport, protocol = await asyncio.get_running_loop().connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(writing, "wb")
    )
    resources.callback(transport.close)
    nothing = asyncio.StreamReader()
    nothing.feed_eof()
    writer = asyncio.StreamWriter(transport, protocol, None, asyncio.get_running_loop())
    return reading, socket_pipe(nothing, writer)


async def splice(left: Pipe, right: Pipe) -> None:
    """Copies both ways until both have ended or one breaks, then closes both."""

    async def copy(source: Pipe, sink: Pipe) -> None:
        while data := await source.read():
            try:
                await sink.write(data)
            except OSError:
                return  # the sink may still be sending data in the other direction
        with contextlib.suppress(OSError):
            await sink.write(b"")

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(copy(left, right))
            group.create_task(copy(right, left))
    except* OSError:
        pass  # closing both pipes tells the other side about the break
    finally:
        left.close()
        right.close()
