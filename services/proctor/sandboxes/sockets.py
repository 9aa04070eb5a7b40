"""Uses a local sandbox's loopback through sockets that its supervisor hands over.

A socket belongs to the network in which it was made, whichever process holds it. So the bytes need
not pass through the supervisor and gRPC, which is slow for a browser's many connections.
"""

import asyncio
import contextlib
import functools
import socket
from collections.abc import AsyncIterator, Awaitable, Callable

from proctor import shortages
from proctor_supervisor.pipes import Pipe, socket_pipe

Arrivals = AsyncIterator[Callable[[], Awaitable[Pipe]]]  # each opens a connection that has come in
_LOOPBACK = {socket.AF_INET: "127.0.0.1", socket.AF_INET6: "::1"}
_PAUSE_SECONDS = 0.1


class SocketSource:
    def __init__(self, supervisor: socket.socket) -> None:
        supervisor.setblocking(False)
        self._supervisor, self._asking = supervisor, asyncio.Lock()

    async def take(self) -> list[socket.socket]:
        """Returns a new socket for IPv4, and one for IPv6 if there is any.

        It returns none if open files are scarce or the supervisor has gone. A tunnel needs no file,
        and reports why a sandbox was lost.
        """
        if shortages.file_limit_is_low():
            return []
        with contextlib.suppress(OSError):
            async with self._asking:
                self._supervisor.send(b"?")
                await _readable(self._supervisor)
                count, files, _, _ = socket.recv_fds(self._supervisor, 1, len(_LOOPBACK))
            taken = [socket.socket(fileno=file) for file in files]
            for each in taken:
                each.set_inheritable(False)
                each.setblocking(False)
            if count == bytes([len(taken)]):
                return taken
            for each in taken:
                each.close()
        return []


async def connect(sockets: list[socket.socket], port: int) -> Pipe:
    """Raises ConnectionRefusedError if nothing listens. Vite may listen only on IPv6."""
    with contextlib.ExitStack() as unused:
        for each in sockets:
            unused.enter_context(each)
        for each in sockets:
            with contextlib.suppress(OSError):
                await asyncio.get_running_loop().sock_connect(each, (_LOOPBACK[each.family], port))
                return await _pipe(socket.socket(fileno=each.detach()))
    raise ConnectionRefusedError("nothing listens on that port")


def listen(sockets: list[socket.socket]) -> socket.socket:
    """Listens on a free port, on IPv4."""
    listener, *unused = sockets
    for each in unused:
        each.close()
    listener.bind((_LOOPBACK[socket.AF_INET], 0))
    listener.listen(socket.SOMAXCONN)
    return listener


async def arrivals(listener: socket.socket) -> Arrivals:
    """Connections that have not been asked for yet wait in the kernel."""
    while True:
        await _readable(listener)
        try:
            connection, _ = listener.accept()
        except OSError:  # its client has gone, or we have run out of open files
            await asyncio.sleep(_PAUSE_SECONDS)
        else:
            yield functools.partial(_pipe, connection)


async def _pipe(connection: socket.socket) -> Pipe:
    return socket_pipe(*await asyncio.open_connection(sock=connection))


async def _readable(source: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(file := source.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(file)
