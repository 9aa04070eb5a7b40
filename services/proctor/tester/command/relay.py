"""Carries a checker's commands and connections into the program's sandbox."""

import asyncio
import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

from proctor.sandboxes.sandbox import Sandbox, SandboxLost, Streams
from proctor.tasks import background, stop
from proctor.tester.inside import run
from proctor_supervisor import awake
from proctor_supervisor.pipes import Pipe, splice

_USAGE = b"usage: $RUN [--timeout SECONDS] COMMAND [ARGUMENT...]\n"
_START_SECONDS = 1  # how long a connection waits for a $RUN that was started just before it


class Relay:
    def __init__(self, sandbox: Sandbox, folder: str) -> None:
        self._sandbox, self._folder = sandbox, folder
        self._running = 0
        self._serving: set[asyncio.Task[Any]] = set()
        self._loss: SandboxLost | None = None
        self.timed_out = False

    async def end_test(self) -> None:
        """Stops the commands and connections that a checker has left open.

        Raises SandboxLost if the sandbox was lost, since the checker mistakes that for a failure.
        """
        await stop(self._serving)
        await self._sandbox.sync()
        if self._loss or self._sandbox.lost_a_command:
            raise self._loss or SandboxLost("the sandbox was lost: a command was cut off")

    async def serve_command(self, pipe: Pipe) -> None:
        """Runs the command of one $RUN process, and stops it if that process ends."""
        client = _Client(pipe)
        with self._serve(pipe):
            if (command := await client.receive()) is not None:
                async with background(self._run(command.decode().split("\0"), client)):
                    await client.wait_until_gone()

    async def serve_port(self, pipe: Pipe) -> None:
        """Forwards a connection to the program's port.

        The checker has already connected and will not retry, so this waits for a starting server.
        """
        earliest_end = awake.now() + _START_SECONDS
        with self._serve(pipe):
            while self._running or awake.now() < earliest_end:
                try:
                    await splice(pipe, await self._sandbox.connect(self._sandbox.port))
                    return
                except ConnectionRefusedError:
                    await asyncio.sleep(0.05)
                except SandboxLost as loss:
                    self._loss = loss
                    raise

    @contextlib.contextmanager
    def _serve(self, pipe: Pipe) -> Iterator[None]:
        if task := asyncio.current_task():
            self._serving.add(task)
            task.add_done_callback(self._serving.discard)
        with contextlib.closing(pipe):
            yield

    async def _run(self, arguments: list[str], client: "_Client") -> None:
        with contextlib.suppress(OSError):  # $RUN has been killed
            try:
                timeout, argv = _parse(arguments)
            except ValueError:
                await client.send(run.STDERR, _USAGE)
                status = run.CANNOT_RUN
            else:
                status = await self._execute(argv, timeout, client)
            await client.send(run.EXIT, bytes([status]))

    async def _execute(self, argv: list[str], timeout: float, client: "_Client") -> int:
        streams = Streams(
            client.read_input,
            functools.partial(client.send, run.STDOUT),
            functools.partial(client.send, run.STDERR),
        )
        self._running += 1
        try:
            execution = await self._sandbox.run(
                argv, folder=self._folder, timeout=timeout, streams=streams
            )
        except SandboxLost as loss:
            self._loss = loss
            return run.CANNOT_RUN
        finally:
            self._running -= 1
        self.timed_out |= execution.exit_code is None
        return run.TIMED_OUT if execution.exit_code is None else execution.exit_code


class _Client:
    """Our end of the connection to one $RUN."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe, self._received = pipe, bytearray()
        self._input: asyncio.Queue[bytes] = asyncio.Queue()
        self._sending = asyncio.Lock()

    async def receive(self) -> bytes | None:
        while not (taken := run.take_frame(self._received)):
            if not (more := await self._pipe.read()):
                return None
            self._received += more
        return taken[1]

    async def send(self, kind: bytes, data: bytes = b"") -> None:
        async with self._sending:
            await self._pipe.write(run.frame(kind, data))

    async def read_input(self) -> bytes:
        # The command may end meanwhile, and a write that is cancelled would break the connection.
        await asyncio.shield(self._ask_for_input())
        return await self._input.get()

    async def wait_until_gone(self) -> None:
        while (data := await self.receive()) is not None:
            self._input.put_nowait(data)

    async def _ask_for_input(self) -> None:
        with contextlib.suppress(OSError):
            await self.send(run.WANTS_INPUT)


def _parse(arguments: list[str]) -> tuple[float, list[str]]:
    """Returns the time limit and the command. Raises ValueError."""
    timeout = 0.0
    if arguments[0] == "--timeout":
        _, seconds, *arguments = arguments
        timeout = float(seconds)
    if not (arguments and arguments[0] and 0 <= timeout < math.inf):
        raise ValueError(arguments)
    return timeout, arguments
