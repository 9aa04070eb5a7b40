"""A provider that costs little, so that it does not slow what is measured.

It prints its port. A base URL of /200/v1 makes each answer take 200 ms.
"""

import asyncio
import itertools
import json
import re

from tests.support.provider import Say
from tests.support.provider.wire import chat, sse


def reply(tokens):
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    return chat(Say("Hello there", usage), {"model": "gpt-6-luna"})


def response(kind, body):
    return b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s" % (
        kind,
        len(body),
        body,
    )


# Their usage varies, so that no harness can price one and be done.
PLAIN = itertools.cycle(
    [response(b"application/json", json.dumps(reply(n)[0]).encode()) for n in range(20, 5000)]
)
STREAMED = response(b"text/event-stream", b"".join(map(sse, reply(20)[1])))


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.unread = transport, b""

    def data_received(self, data):
        self.unread += data
        head, found, body = self.unread.partition(b"\r\n\r\n")
        if found and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            self.unread, delay = b"", int(head.split(b"/")[1]) / 1000
            reply = STREAMED if re.search(rb'"stream": ?true', body) else next(PLAIN)
            asyncio.get_running_loop().call_later(delay, self.transport.write, reply)


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
