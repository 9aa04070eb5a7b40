"""Reaches a pod's port from outside the cluster, through the API server."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from proctor.sandboxes.kubernetes.api import Api
from proctor.scratch import private_folder
from proctor.tasks import TaskSet, background

_DATA = b"\0"  # a message's first byte is its channel: 0 for data, 1 for errors


@contextlib.asynccontextmanager
async def forwarded(api: Api, pod: str, port: int, faults: list[str]) -> AsyncIterator[str]:
    """Yields a gRPC address. gRPC cannot say why a connection failed, so `faults` collects that."""

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer):
            try:
                async with await api.port_forward(pod, port) as socket:
                    await _exchange(socket, reader, writer)
            except (aiohttp.ClientError, OSError) as error:
                faults.append(f"port-forward failed: {error}")

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.start(relay(reader, writer))

    with private_folder() as folder:
        async with contextlib.aclosing(TaskSet()) as tasks:
            with contextlib.closing(await asyncio.start_unix_server(accept, folder / "pod")):
                yield f"unix:{folder}/pod"


async def knock(api: Api, pod: str, port: int) -> None:
    """Waits for the first message of a port-forward, which the pod's node sends. Raises OSError."""
    try:
        async with await api.port_forward(pod, port) as socket:
            await socket.receive_bytes()
    except (aiohttp.ClientError, aiohttp.WSMessageTypeError) as error:
        raise ConnectionError(str(error)) from error


async def _exchange(
    socket: aiohttp.ClientWebSocketResponse[Any],
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
) -> None:
    async def send() -> None:
        while data := await reader.read(256 << 10):
            await socket.send_bytes(_DATA + data)
        await socket.close()

    opened = set()  # a channel's first message only names the port
    async with background(send()):
        async for message in socket:
            if message.type is not aiohttp.WSMsgType.BINARY:
                return
            channel, data = message.data[:1], message.data[1:]
            if channel not in opened:
                opened.add(channel)
            elif channel == _DATA:
                writer.write(data)
                await writer.drain()
            else:
                raise ConnectionError(data.decode(errors="replace"))
