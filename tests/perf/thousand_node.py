"""Speaks the supervisor's protocol for many sandboxes, on the socket given, and starts no process.

An agent's script is played by a loop that calls the model through the sandbox's tunnel. Each line
of input sets the seconds between an agent's calls, and 0 ends the agents. It is answered with the
number of agents at work, and the seconds that each call has taken since the last line.
"""

import asyncio
import contextlib
import io
import itertools
import json
import random
import sys
import tarfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from urllib.parse import urlsplit

import grpc

from proctor.rpc.channels import SERVER_OPTIONS
from proctor_supervisor.v1 import supervisor_pb2 as pb
from proctor_supervisor.v1.supervisor_pb2_grpc import add_SupervisorServiceServicer_to_server

# Then the agent starts its history anew, so that requests are alike in every stage.
CALLS_PER_HISTORY = 10


@dataclass
class Box:
    files: dict[str, bytes] = field(default_factory=dict)
    listeners: list[asyncio.Queue] = field(default_factory=list)  # a port is a position, from 1


class Node:
    def __init__(self):
        self.interval, self.changed = None, asyncio.Event()
        self.working, self.seconds = 0, []
        self._boxes, self._tunnels, self._ids = defaultdict(Box), {}, itertools.count(1)

    def set_interval(self, seconds):
        if seconds != self.interval:
            self.changed.set()
            self.interval, self.changed = seconds, asyncio.Event()

    async def Execute(self, request, context):
        box, command = self._box(context), " ".join(request.argv)
        if "/agent.sh" in command:
            self.working += 1
            try:
                calls = await self._work(box, request.environment)
            finally:
                self.working -= 1
            box.files["/logs/artifacts/calls"] = f"{calls} {_secret(context)}".encode()
        elif "/test.sh" in command:
            box.files["/logs/verifier/reward.txt"] = b"%d" % ("/logs/artifacts/calls" in box.files)
        yield pb.ExecuteResponse(exit_code=0)

    async def Upload(self, requests, context):
        async for _ in requests:
            pass
        return pb.UploadResponse()

    async def Download(self, request, context):
        packed, wanted = io.BytesIO(), PurePosixPath(request.path)
        with tarfile.open(fileobj=packed, mode="w") as tar:
            for path, data in self._box(context).files.items():
                if PurePosixPath(path).is_relative_to(wanted):
                    member = tarfile.TarInfo(str(PurePosixPath(path).relative_to(wanted.parent)))
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))
        yield pb.DownloadResponse(chunk=packed.getvalue())

    async def Listen(self, request, context):
        listeners = self._box(context).listeners
        listeners.append(arrivals := asyncio.Queue())
        yield pb.ListenResponse(port=len(listeners))
        while True:
            yield pb.ListenResponse(connection_id=await arrivals.get())

    async def Tunnel(self, requests, context):
        taken, closed = self._tunnels.pop((await context.read()).connection_id)
        await context.write(pb.TunnelResponse())
        taken.set_result(context)
        await closed.wait()

    async def Describe(self, request, context):
        return pb.DescribeResponse()

    def _box(self, context):
        return self._boxes[_secret(context)]

    async def _work(self, box, variables):
        number, taken, closed = next(self._ids), asyncio.Future(), asyncio.Event()
        self._tunnels[number] = taken, closed
        box.listeners[urlsplit(variables["OPENAI_BASE_URL"]).port - 1].put_nowait(number)
        tunnel, history, calls = await taken, [], 0
        async with contextlib.aclosing(self._ticks()) as ticks:
            async for _ in ticks:
                if (calls + number) % CALLS_PER_HISTORY == 0:
                    history.clear()
                history.append({"role": "user", "content": f"{calls}: {'some output ' * 80}"})
                started = time.monotonic()
                await _call(tunnel, variables["OPENAI_API_KEY"], history)
                self.seconds.append(time.monotonic() - started)
                history.append({"role": "assistant", "content": "some thoughts " * 20})
                calls += 1
        closed.set()
        return calls

    async def _ticks(self):
        """Yields at once, and then once in each interval, with the agents spread over it."""
        yield
        while interval := self.interval:
            changed, due = self.changed, time.monotonic() + random.uniform(0, interval)
            while not changed.is_set():
                try:
                    await asyncio.wait_for(changed.wait(), due - time.monotonic())
                except TimeoutError:
                    due = time.monotonic() + interval
                    yield


def _secret(context):
    return dict(context.invocation_metadata())["secret"]


async def _call(tunnel, key, messages):
    body = json.dumps({"model": "gpt-5.4-mini", "messages": messages, "stream": True})
    head = f"POST /v1/chat/completions HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer {key}"
    request = f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    await tunnel.write(pb.TunnelResponse(data=request.encode()))
    reply = b""
    while not reply.endswith(b"\r\n0\r\n\r\n"):
        reply += (data := (await tunnel.read()).data)
        assert data, "the gateway hung up"
        assert reply.startswith(b"HTTP/1.1 200"), reply


async def main():
    node, server = Node(), grpc.aio.server(options=SERVER_OPTIONS)
    add_SupervisorServiceServicer_to_server(node, server)
    server.add_insecure_port(f"unix:{sys.argv[1]}")
    await server.start()
    while line := await asyncio.to_thread(sys.stdin.readline):
        node.set_interval(float(line))
        print(json.dumps([node.working, node.seconds]), flush=True)
        node.seconds = []
    await server.stop(0)


if __name__ == "__main__":
    asyncio.run(main())
