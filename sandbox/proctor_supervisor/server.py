"""Serves the sandbox's owner, which authenticates with the secret whose SHA-256 is given."""

import argparse
import asyncio
import contextlib
import signal
import socket
import sys
from pathlib import Path

import grpc

from proctor_supervisor import users
from proctor_supervisor.limits import Limits
from proctor_supervisor.pipes import Pipe, socket_pipe, splice
from proctor_supervisor.processes import Processes
from proctor_supervisor.service import Supervisor
from proctor_supervisor.v1.supervisor_pb2_grpc import add_SupervisorServiceServicer_to_server

# The owner pings a quiet channel, which gRPC would by default answer by hanging up.
_OPTIONS = [("grpc.http2.min_ping_interval_without_data_ms", 10_000)]
_STDIO, _INNER_SOCKET = "stdio", "proctor-supervisor"


async def supervise(options: argparse.Namespace) -> None:
    root, is_on_stdio = options.root, options.address == _STDIO
    for folder in ("workspace", "home", "tmp"):
        (root / folder).mkdir(parents=True, exist_ok=True)
        users.give(options.user, [root / folder])
    writable = str(root), "/tmp", "/dev/shm", *options.writable
    memory, disk, most_processes = options.limits or (0, 0, 0)
    limits = Limits(memory, disk, most_processes, writable) if options.limits else None
    processes = Processes(options.in_pod or is_on_stdio, limits)
    server = grpc.aio.server(options=_OPTIONS)
    add_SupervisorServiceServicer_to_server(
        Supervisor(root / "workspace", options.secret_digest, processes, options.user),
        server,
    )
    server.add_insecure_port(f"unix-abstract:{_INNER_SOCKET}" if is_on_stdio else options.address)
    await server.start()
    print("ready", flush=True)
    try:
        if options.in_pod:
            await asyncio.Event().wait()
        elif is_on_stdio:
            await _serve_on_stdio()
        else:
            await _hand_over_sockets(socket.socket(fileno=sys.stdin.fileno()))
    finally:
        processes.kill_all()
        await server.stop(None)


async def _hand_over_sockets(owner: socket.socket) -> None:
    """Answers each byte with new sockets of our network, until the owner hangs up or dies."""
    owner.setblocking(False)
    with contextlib.suppress(ConnectionError):
        while await asyncio.get_running_loop().sock_recv(owner, 1):
            with contextlib.ExitStack() as made:
                files = []
                with contextlib.suppress(OSError):  # there may be no IPv6
                    for family in (socket.AF_INET, socket.AF_INET6):
                        files.append(made.enter_context(socket.socket(family)).fileno())
                try:
                    socket.send_fds(owner, [bytes([len(files)])], files)
                except OSError:  # a command can use up the user's limit on files in transit
                    owner.send(bytes([0]))


async def _serve_on_stdio() -> None:
    """Carries the owner's one connection, since no socket leads out of an engine's machine."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
    transport, protocol = await loop.connect_write_pipe(
        lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sys.stdout
    )
    owner = socket_pipe(reader, asyncio.StreamWriter(transport, protocol, None, loop))

    async def read() -> bytes:
        if not (data := await owner.read()):
            raise ConnectionResetError  # ends both directions at once
        return data

    inner = socket_pipe(*await asyncio.open_unix_connection(f"\0{_INNER_SOCKET}"))
    await splice(Pipe(read, owner.write, owner.close), inner)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("address", help=f"a gRPC address, or {_STDIO} in a container")
    parser.add_argument("secret_digest")
    parser.add_argument("--in-pod", action="store_true", help="serve until the pod is deleted")
    parser.add_argument(
        "--limits", type=int, nargs=3, metavar=("MEMORY_MIB", "DISK_MIB", "PROCESSES")
    )
    parser.add_argument("--writable", action="append", default=[], help="counts as disk too")
    parser.add_argument("--user", default="", help="runs the commands and owns the workspace")
    # A namespace's init receives only the signals that it handles, so `pkill python` is harmless.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(supervise(parser.parse_args()))
