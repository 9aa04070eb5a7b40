"""Serves the sandbox's owner, which authenticates with the secret whose SHA-256 is given."""

import argparse
import asyncio
import signal
import sys
from pathlib import Path

import grpc

from proctor_supervisor.limits import Limits
from proctor_supervisor.processes import Processes
from proctor_supervisor.service import Supervisor
from proctor_supervisor.v1.supervisor_pb2_grpc import add_SupervisorServiceServicer_to_server

# The owner pings a quiet channel, which gRPC would by default answer by hanging up.
_OPTIONS = [("grpc.http2.min_ping_interval_without_data_ms", 10_000)]


async def supervise(
    root: Path, address: str, secret_digest: str, in_pod: bool, limits: list[int] | None
) -> None:
    for folder in ("workspace", "home", "tmp"):
        (root / folder).mkdir(exist_ok=True)
    writable = str(root), "/tmp", "/dev/shm"
    processes = Processes(
        in_pod, Limits(limits[0], limits[1], limits[2], writable) if limits else None
    )
    server = grpc.aio.server(options=_OPTIONS)
    add_SupervisorServiceServicer_to_server(
        Supervisor(root / "workspace", secret_digest, processes), server
    )
    server.add_insecure_port(address)
    await server.start()
    print("ready", flush=True)
    try:
        await (asyncio.Event().wait() if in_pod else _end_of_input())
    finally:
        processes.kill_all()
        await server.stop(None)


async def _end_of_input() -> None:
    """Waits for standard input to close, which happens when the owner closes it or dies."""
    owner = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(owner), sys.stdin
    )
    await owner.read()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("address")
    parser.add_argument("secret_digest")
    parser.add_argument("--in-pod", action="store_true", help="serve until the pod is deleted")
    parser.add_argument(
        "--limits", type=int, nargs=3, metavar=("MEMORY_MIB", "DISK_MIB", "PROCESSES")
    )
    # A namespace's init receives only the signals that it handles, so `pkill python` is harmless.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(supervise(**vars(parser.parse_args())))
