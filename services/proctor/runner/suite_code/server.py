"""Serves a suite's tools to a script agent, at $TOOLS_URL."""

import asyncio
import secrets
import socket
from collections.abc import Sequence

from aiohttp import web

from proctor.display import storable
from proctor.runner.suite_code.tools import SuiteTools
from proctor.tasks import TaskSet
from proctor.trajectories.steps import arguments_as_json
from proctor.v1.trajectory_pb2 import ToolCall, Trajectory, TrajectoryStep
from proctor_supervisor import awake
from proctor_supervisor.pipes import Pipe, socket_pipe, splice

_MAX_BYTES = 16 << 20  # of all the calls of one turn


class ToolServer:
    """`GET /` lists the tools, and `POST /NAME` calls one with a JSON object."""

    def __init__(self, tools: SuiteTools) -> None:
        self.calls: list[tuple[float, ToolCall]] = []  # each with the time when it arrived
        self.failure: Exception | None = None
        self._tools, self._tasks, self._size = tools, TaskSet(), 0
        self._secret = secrets.token_hex(16)  # without isolation, anyone could reach the port
        self._server = web.Server(
            lambda request: self._tasks.start(self._respond(request)), access_log=None
        )

    def url(self, port: int) -> str:
        return f"http://127.0.0.1:{port}/{self._secret}"

    async def serve(self, client: Pipe) -> None:
        try:
            near, far = socket.socketpair()
        except OSError as error:  # the script must not be blamed for our lack of open files
            self.failure = error
            client.close()
            return
        await asyncio.get_running_loop().connect_accepted_socket(self._server, far)
        await splice(client, socket_pipe(*await asyncio.open_connection(sock=near)))

    def add_calls(self, trajectory: Trajectory, ended_at: Sequence[float]) -> None:
        """Adds the calls to the steps of the script's model, which ended at the given times.

        If the script passed on a call of its model, what arrived here replaces what the model said.
        """
        steps = list(zip(ended_at, trajectory.steps, strict=True))
        asked = [(at, call) for at, step in steps for call in step.tool_calls]
        for arrived_at, call in self.calls:
            earlier = [
                each for each in asked if each[0] <= arrived_at and each[1].name == call.name
            ]
            earlier.sort(key=lambda each: (each[1].arguments_json != call.arguments_json, -each[0]))
            if earlier:
                asked = [each for each in asked if each is not earlier[0]]
                earlier[0][1].MergeFrom(call)
            else:
                steps.append((arrived_at, TrajectoryStep(role="assistant", tool_calls=[call])))
        steps.sort(key=lambda each: each[0])
        trajectory.CopyFrom(Trajectory(steps=[s for _, s in steps], shortened=trajectory.shortened))

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _respond(self, request: web.BaseRequest) -> web.StreamResponse:
        secret, _, name = request.path.strip("/").partition("/")
        if secret != self._secret or request.method != ("POST" if name else "GET"):
            return _error(404, "GET $TOOLS_URL lists the tools, and POST $TOOLS_URL/NAME calls one")
        self._tools.is_used = True
        if not name:
            return web.json_response([{"name": n, **t} for n, t in self._tools.described.items()])
        if self._size > _MAX_BYTES:
            return _error(429, "this turn has made too many calls")
        body = (await request.read()).decode(errors="replace")
        call = ToolCall(name=storable(name), arguments_json=arguments_as_json(body))
        self.calls.append((awake.now(), call))
        try:
            result = await self._tools.call(call)
        except Exception as error:  # the script must not be blamed for it
            self.failure = error
            return _error(500, "the tool crashed")
        self._size += call.ByteSize()
        return _error(400, result) if call.failed else web.json_response({"result": result})


def _error(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
