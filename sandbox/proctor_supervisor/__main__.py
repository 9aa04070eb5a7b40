"""Usage: python -m proctor_supervisor ROOT ADDRESS, with the owner's secret on standard input.

It serves until its standard input closes, which also happens when the owner is killed.
"""

import asyncio
import signal
import sys
from pathlib import Path

import grpc

from proctor_supervisor.processes import Processes
from proctor_supervisor.service import Supervisor
from proctor_supervisor.v1.supervisor_pb2_grpc import add_SupervisorServiceServicer_to_server


async def supervise(root: Path, address: str) -> None:
    for folder in ("workspace", "home", "tmp"):
        (root / folder).mkdir()
    owner = asyncio.StreamReader()
    await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(owner), sys.stdin
    )
    secret = (await owner.readline()).decode().strip()
    if not secret:
        sys.exit("no secret on standard input")
    processes = Processes()
    server = grpc.aio.server()
    add_SupervisorServiceServicer_to_server(
        Supervisor(root / "workspace", secret, processes), server
    )
    server.add_insecure_port(address)
    await server.start()
    print("ready", flush=True)
    try:
        await owner.read()
    finally:
        processes.kill_all()
        await server.stop(None)


if __name__ == "__main__":
    # A namespace's init receives only the signals that it handles, so `pkill python` misses us.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    asyncio.run(supervise(Path(sys.argv[1]), sys.argv[2]))
