"""A provider that costs little, so that it does not slow what is measured.

It prints its port. A base URL of /200/v1 makes each answer take 200 ms. A long question gets a long
answer, and a request for JSON gets a judge's verdict.
"""

import asyncio
import itertools
import json
import re

from tests.support.provider import Say, verdict
from tests.support.provider.wire import chat, sse

PARAGRAPH = (
    "**Returns.** You can send an item back within 30 days of delivery, and we refund its price "
    "of $129.50 to the card that you paid with. If it is open, there\u2019s a 15% fee.\n\n"
    "- Print the label from *Your orders*, and stick it on the box.\n"
    "- Hand the parcel in at any post office, and keep the receipt until the refund arrives.\n\n"
)


def reply(tokens, text="Hello there"):
    usage = {"prompt_tokens": tokens, "completion_tokens": 9, "total_tokens": tokens + 9}
    return chat(Say(text, usage), {"model": "gpt-6-luna"})


def response(kind, body):
    return b"HTTP/1.1 200 OK\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s" % (
        kind,
        len(body),
        body,
    )


def replies(text_of):
    """Their usage varies, so that no harness can price one and be done."""
    bodies = (json.dumps(reply(n, text_of(n))[0]).encode() for n in range(20, 5000))
    return itertools.cycle([response(b"application/json", body) for body in bodies])


PLAIN = replies(lambda _: "Hello there")
LONG = replies(lambda n: f"Hello, customer {n}.\n\n{PARAGRAPH * 12}")
VERDICTS = replies(lambda _: verdict("yes", "It gives the limit of 30 days.").text)
STREAMED = response(b"text/event-stream", b"".join(map(sse, reply(20)[1])))


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.unread = transport, b""

    def data_received(self, data):
        self.unread += data
        head, found, body = self.unread.partition(b"\r\n\r\n")
        if found and len(body) >= int(re.search(rb"(?i)content-length: (\d+)", head)[1]):
            self.unread, delay = b"", int(head.split(b"/")[1]) / 1000
            kind = VERDICTS if b'"response_format"' in body else LONG if body[2000:] else PLAIN
            reply = STREAMED if re.search(rb'"stream": ?true', body) else next(kind)
            asyncio.get_running_loop().call_later(delay, self.transport.write, reply)


async def main():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
