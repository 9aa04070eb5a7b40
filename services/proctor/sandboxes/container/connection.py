"""Runs a container, and reaches its supervisor through the engine's standard input and output.

When this process dies, that input ends. The supervisor then exits, and the engine removes the
container.
"""

import asyncio
import contextlib
import secrets
import subprocess
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import grpc

from proctor import shortages
from proctor.display import output_tail, with_cause
from proctor.rpc.channels import open_channel
from proctor.sandboxes.container.engine import Engine, EngineError
from proctor.sandboxes.sandbox import SandboxLost
from proctor.scratch import private_folder
from proctor.tasks import TaskSet, uninterrupted
from proctor_supervisor import awake
from proctor_supervisor.pipes import socket_pipe, splice

_START_SECONDS = 120
_STOP_SECONDS = 20


@dataclass(frozen=True)
class Container:
    channel: grpc.aio.Channel
    process: asyncio.subprocess.Process

    async def exit_code(self, seconds: float) -> int | None:
        """Waits up to `seconds` for the container to end."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.process.wait(), seconds)
        return self.process.returncode


@contextlib.asynccontextmanager
async def running(engine: Engine, arguments: Sequence[str]) -> AsyncIterator[Container]:
    """`arguments` follow the engine's `run`, and must start a supervisor on standard input."""
    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(shortages.reserve_sandbox_files())
        folder = stack.enter_context(private_folder())
        process = await stack.enter_async_context(_process(engine, arguments, folder / "log"))
        assert process.stdin and process.stdout  # noqa: PT018
        unused = [socket_pipe(process.stdout, process.stdin)]
        tasks = await stack.enter_async_context(contextlib.aclosing(TaskSet()))

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if unused:
                tasks.start(splice(socket_pipe(reader, writer), unused.pop()))
            else:
                writer.close()

        stack.callback((await asyncio.start_unix_server(accept, folder / "socket")).close)
        channel = await stack.enter_async_context(open_channel(f"unix:{folder}/socket"))
        yield Container(channel, process)


@contextlib.asynccontextmanager
async def _process(
    engine: Engine, arguments: Sequence[str], log: Path
) -> AsyncIterator[asyncio.subprocess.Process]:
    name = f"proctor-{secrets.token_hex(6)}"
    with log.open("wb") as errors:
        process = await asyncio.create_subprocess_exec(
            *(*engine.command, "run", "--rm", "--interactive", f"--name={name}", *arguments),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,  # Ctrl-C reaches only Proctor, which then stops it cleanly
        )
    assert process.stdout
    try:
        greeting = b""
        with contextlib.suppress(TimeoutError):
            async with awake.timeout(_START_SECONDS):
                greeting = await process.stdout.readline()
        if greeting != b"ready\n":
            cause = output_tail(log.read_text(errors="replace"), limit=600)
            raise SandboxLost(with_cause("the sandbox did not start", cause))
        yield process
    finally:
        await uninterrupted(_stop(engine, name, process))


async def _stop(engine: Engine, name: str, process: asyncio.subprocess.Process) -> None:
    assert process.stdin and process.stdout  # noqa: PT018
    process.stdin.close()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_STOP_SECONDS):
            await process.stdout.read()  # unread output would keep the engine's client waiting
            if await process.wait() == 0:
                return
    with contextlib.suppress(EngineError):
        await engine.run("rm", "--force", "--volumes", name)
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
