"""A provider that streams one reply. It answers each line of input with its port and its calls."""

import asyncio
import json
import socket
import sys

from aiohttp import web

from tests.support.provider import Say
from tests.support.provider.wire import chat, sse

SECONDS = 0.2  # that each call takes


async def main():
    options = {"model": "gpt-5.4-mini", "stream_options": {"include_usage": True}}
    stream, served = b"".join(map(sse, chat(Say("some thoughts " * 20), options)[1])), 0

    async def answer(request):
        nonlocal served
        await request.read()
        await asyncio.sleep(SECONDS)
        served += 1
        return web.Response(body=stream, content_type="text/event-stream")

    listener = socket.create_server(("127.0.0.1", 0))
    server = web.Server(answer, access_log=None)
    async with await asyncio.get_running_loop().create_server(server, sock=listener, backlog=1024):
        while await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps([listener.getsockname()[1], served]), flush=True)
        await server.shutdown(0)


if __name__ == "__main__":
    asyncio.run(main())
