"""Starts a program of `python_host` in a process of its own, and sends it requests."""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import signal
from collections.abc import AsyncIterator, Coroutine
from pathlib import Path, PurePath
from typing import Any

from proctor.display import output_tail, with_cause
from proctor.models.documents import Json, dig, parsed
from proctor.sandboxes.output import Output
from proctor.sandboxes.sandbox import Sandbox, Streams
from proctor.tasks import background
from proctor_supervisor import archive

_PACKAGE = Path(__file__).with_name("python_host")
_MAX_LINE_BYTES = 64 << 20
# The package's parent leaves the path again, or users' code could import its other files.
_LAUNCH = (
    "import sys; sys.path.append(sys.argv.pop()); "
    "from python_host.{} import main; sys.path.pop(); main()"
)


class HostEnded(Exception):
    """The process ended, or wrote too much, before it answered."""

    def __init__(self, how: str, output: str) -> None:
        super().__init__(with_cause(how, output_tail(output)))
        self.output = output


class Host:
    def __init__(self) -> None:
        self.ending: Exception | None = None
        self._ids = itertools.count()
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._unread, self._stderr = bytearray(), Output()
        self.streams = Streams(self._outbox.get, self._receive, self._log)

    async def ask(self, do: str, **request: Any) -> Json:
        """Raises HostEnded, or the error with which its sandbox was lost."""
        if self.ending:
            raise self.ending
        number = self.tell(do, **request)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            return await self._waiting[number]
        finally:
            del self._waiting[number]

    def tell(self, do: str, **request: Any) -> int:
        number = next(self._ids)
        self._outbox.put_nowait(json.dumps({"id": number, "do": do, **request}).encode() + b"\n")
        return number

    async def watch(self, running: Coroutine[Any, Any, str]) -> None:
        """`running` returns how the process ended."""
        try:
            self.ending = HostEnded(await running, str(self._stderr))
        except Exception as error:
            self.ending = error
        for waiting in self._waiting.values():
            if not waiting.done():
                waiting.set_exception(self.ending)

    async def _receive(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MAX_LINE_BYTES:
            raise HostEnded(f"returned over {_MAX_LINE_BYTES >> 20} MiB", "")
        if b"\n" in data:
            *lines, self._unread = self._unread.split(b"\n")
            for response in map(parsed, map(bytes, lines)):
                if (waiting := self._waiting.get(dig(response, "id"))) and not waiting.done():
                    waiting.set_result(response)

    async def _log(self, data: bytes) -> None:
        self._stderr.add(data)


@contextlib.asynccontextmanager
async def on_this_machine(python: str, program: str, folder: PurePath) -> AsyncIterator[Host]:
    """The process has no sandbox, and has Proctor's environment variables. Raises OSError."""
    host, pipe = Host(), asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *_command(python, program, _PACKAGE.parent),
        cwd=folder,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    )

    async def feed() -> None:
        assert process.stdin
        while True:
            process.stdin.write(await host.streams.read_stdin())

    async def log() -> None:
        while process.stderr and (data := await process.stderr.read(1 << 16)):
            await host.streams.write_stderr(data)

    @functools.cache  # only once, since the group's id may be given to another afterwards
    def kill() -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    async def run() -> str:
        async with background(feed()), background(log()) as logging:
            while process.stdout and (data := await process.stdout.read(1 << 16)):
                await host.streams.write_stdout(data)
            await asyncio.wait([logging], timeout=1)  # a child of its own may hold the pipe open
        kill()
        while (status := process.returncode) is None:  # noqa: ASYNC110 (`wait` needs closed pipes)
            await asyncio.sleep(0.01)
        return f"exited with status {status if status >= 0 else 128 - status}"

    try:
        async with background(host.watch(run())):
            yield host
    finally:
        kill()
        if process.stdin:
            process.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(process.wait(), 5)


@contextlib.asynccontextmanager
async def in_sandbox(sandbox: Sandbox, program: str) -> AsyncIterator[Host]:
    host, folder = Host(), await sandbox.share("host", _own_files())

    async def run() -> str:
        command = _command("python3", program, folder)
        return (await sandbox.run(command, streams=host.streams)).ending

    async with background(host.watch(run())):
        yield host


def _command(python: str, program: str, parent: PurePath) -> list[str]:
    return [python, "-X", "faulthandler", "-c", _LAUNCH.format(program), str(parent)]


@functools.cache
def _own_files() -> archive.Files:
    files = archive.read_folder(_PACKAGE, lambda *_: ("__pycache__",))
    return {f"{_PACKAGE.name}/{name}": entry for name, entry in files.items()}
