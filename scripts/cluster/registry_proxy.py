"""The test cluster's way to the npm registry, and to nothing else. Usage: SOCKET"""

import asyncio
import sys

from proctor.gateway.egress import Egress
from proctor.gateway.proxy import Proxy
from proctor_supervisor.pipes import Pipe, socket_pipe


async def no_loopback(port: int) -> Pipe:
    raise ConnectionRefusedError


async def serve(path: str) -> None:
    proxy = Proxy(Egress.of_this_machine([]), loopback=no_loopback)
    server = await asyncio.start_unix_server(lambda *ends: proxy.serve(socket_pipe(*ends)), path)
    await server.serve_forever()


asyncio.run(serve(sys.argv[1]))
