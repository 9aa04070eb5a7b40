"""Installs a program, and starts and stops it."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath

from proctor.display import one_line, output_tail, printable, with_cause
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import DEFAULT_INSTALL, DEFAULT_START
from proctor.tasks import stop
from proctor.tester.program.dependencies import Dependencies
from proctor.tester.program.missing_tools import missing_tool
from proctor.tester.program.project import program_folder
from proctor.tester.verdicts import PAUSED, CannotTest, failed, unscored
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor import awake
from proctor_supervisor.archive import ArchiveError, Files

_NETWORK_ERROR = re.compile(
    r"^npm (?:error|ERR!) code (E5\d\d|E429|ECONNRESET|EPIPE|FETCH_ERROR|\w*TIME\w*OUT|\w*CERT\w*)",
    re.M,
)
_NPM_NOISE = re.compile(r"^npm (warn|notice|(error|ERR!) A complete log).*", re.M | re.I)
_ERROR_LINE = re.compile(r"^[^\w\n]*(\w*Error\b|error\b|npm (error|ERR!)).*", re.M)
_RETURNED = "[the start command has returned]"
_DAEMON_SECONDS = 10  # for a server that the start command left in the background to answer
_MAX_TRIES = 4
_EMPTY_FOLDER = "chmod -R u+w .; find . -mindepth 1 -delete"


class _TimedOut(Exception):
    """An install or a start timed out. The message is reported if that happens again."""


class Program:
    def __init__(self, app: App, files: Files, sandbox: Sandbox, proxy: Proxy) -> None:
        self.app, self.files, self._sandbox, self._proxy = app, files, sandbox, proxy
        self._transcript: list[tuple[str, Execution]] = []
        self._server: asyncio.Task[Execution] | None = None
        self._as_installed: Files | None = None
        self.folder = ""

    @property
    def log(self) -> str:
        """The output of installing and starting the app: the first three commands and the last."""
        shown = self._transcript[:-1][:3] + self._transcript[-1:]
        return "".join(f"$ {line}\n{run.stdout}{run.stderr}\n" for line, run in shown)

    async def install(self, dependencies: Dependencies) -> None:
        self.folder = program_folder(self.app, self.files)
        if await dependencies.install(self.app, self.files, self.folder, self._sandbox):
            note = Execution()
            note.stdout.add(b"[copied from the install of this manifest and lockfile]")
            self._transcript.append((self.app.install, note))
            return
        command = self.app.install
        if not command or (command == DEFAULT_INSTALL and not self._has("package.json")):
            await self._sandbox.upload(self.files)
            return
        await self._with_retries(self._install)

    async def start(self) -> None:
        """Starts the app as it was installed, with nothing left of an earlier start."""
        await self._with_retries(self._start)

    async def stop(self) -> None:
        if self._server:
            await stop([self._server])
            self._server = None
            await self._sandbox.sync()

    async def check_alive(self, otherwise: str) -> None:
        assert self._server
        if not self._server.done() and await self._answers(self.app.start_timeout_seconds):
            return
        await asyncio.wait([self._server], timeout=1)
        ending = self._server.result().ending if self._server.done() else "no longer answers"
        raise await self._diagnose(f"{otherwise}: `{self._transcript[-1][0]}` {ending}")

    async def _with_retries(self, attempt: Callable[[], Awaitable[None]]) -> None:
        """Retries `attempt` after its first timeout, and after any failure during a pause."""
        has_timed_out = False
        for _ in range(_MAX_TRIES):
            watch = awake.Stopwatch()
            try:
                return await attempt()
            except _TimedOut as late:
                if has_timed_out and not watch.was_interrupted:
                    raise await self._diagnose(str(late)) from late
                has_timed_out |= not watch.was_interrupted
            except CannotTest:
                if not watch.was_interrupted:
                    raise
        raise unscored(PAUSED, retryable=True, counts_as_zero=True)

    async def _install(self) -> None:
        command, timeout = self.app.install, self.app.install_timeout_seconds
        if self._transcript:  # a partial install could break the next one
            await self._sandbox.run(["bash", "-c", _EMPTY_FOLDER], timeout=300)
        await self._sandbox.upload(self.files)
        execution = await self._run(command, timeout=timeout)
        if command.startswith("npm ") and self._network_trouble(execution):
            # Retry with npm's scripts off, so that the program's code cannot fake the error or
            # hang.
            script = f"export npm_config_ignore_scripts=true\n{command}"
            if cause := self._network_trouble(plain := await self._run(command, script, timeout)):
                # The program's `.npmrc` or its choice of packages could still be the cause.
                outage = await find_outage(self._proxy, printable(str(plain.stdout)))
                reason = f"`{command}` failed during an outage: {cause}"
                raise unscored(reason, retryable=True, counts_as_zero=not outage.is_verified)
            execution = await self._run(command, timeout=timeout)
        failure = f"does not install: `{command}` {execution.ending}"
        if execution.exit_code is None:
            raise _TimedOut(failure)
        if execution.exit_code != 0:
            raise await self._diagnose(failure)

    async def _start(self) -> None:
        await self.stop()
        await self._reset_files()
        command = self.app.start
        if command == DEFAULT_START and not self._has("package.json"):
            if not self._has("server.js"):
                raise failed("the program does not start: it has no package.json")
            command = "node server.js --port $PORT"  # npm's default start command
        script = f"(\n{command}\n) && echo '{_RETURNED}' && exec sleep 86400"
        self._server = asyncio.create_task(self._run(command, script))
        limit = self.app.start_timeout_seconds
        deadline = awake.now() + limit
        while not await self._answers(deadline - awake.now()):
            if self._server.done():
                await self.check_alive("does not start")
            if awake.now() > deadline:
                silence = f"nothing answered on port {self._sandbox.port} in {limit:g} s"
                ending = f"`{command}` exited with status 0" if self._has_returned() else silence
                raise _TimedOut(f"does not start: {ending}")
            if self._has_returned():
                deadline = min(deadline, awake.now() + _DAEMON_SECONDS)
            await asyncio.sleep(0.1)

    def _has(self, name: str) -> bool:
        return str(PurePosixPath(self.folder, name)) in self.files

    def _has_returned(self) -> bool:
        return _RETURNED in str(self._transcript[-1][1].stdout)

    def _network_trouble(self, execution: Execution) -> str:
        if execution.exit_code == 0 or not self._proxy.reached:
            return ""
        if execution.exit_code is None:
            return "its downloads did not finish in time"
        found = _NETWORK_ERROR.search(printable(str(execution.stdout)))
        return f"npm says {found[1]}" if found else ""

    async def _reset_files(self) -> None:
        # If the files are too large to compare, they stay. The restart still clears the app's
        # memory.
        with contextlib.suppress(ArchiveError):
            now = await self._sandbox.snapshot()
            installed = self._as_installed = self._as_installed or now
            stale = [p for p in now if now[p] != installed.get(p) and p == printable(p)]
            for start in range(0, len(stale), 500):
                await self._sandbox.run(
                    ["rm", "-rf", "--", *stale[start : start + 500]], timeout=60
                )
            if lost := {path: entry for path, entry in installed.items() if now.get(path) != entry}:
                await self._sandbox.upload(lost)

    async def _run(self, command: str, script: str = "", timeout: float = 0) -> Execution:
        execution = Execution()
        self._transcript.append((command, execution))
        self._proxy.forget()
        argv = ["bash", "-c", f"exec 2>&1\n{script or command}"]
        return await self._sandbox.run(argv, folder=self.folder, timeout=timeout, into=execution)

    async def _answers(self, seconds: float) -> bool:
        """An open port is not enough: Create React App opens it before it has compiled."""
        port = self._sandbox.port
        request = f"GET / HTTP/1.1\r\nHost: localhost:{port}\r\nAccept: text/html\r\n\r\n"
        try:
            async with awake.timeout(max(seconds, 2)):
                with contextlib.closing(await self._sandbox.connect(port)) as pipe:
                    await pipe.write(request.encode())
                    return re.match(rb"HTTP/1\.\d (?!50[234])", await pipe.read()) is not None
        except OSError:
            return False

    async def _diagnose(self, what: str) -> CannotTest:
        command, execution = self._transcript[-1]
        output = printable(str(execution.stdout)).replace(_RETURNED, "")
        failure = with_cause(f"the program {what}", _cause(output))
        if tool := await missing_tool(self._sandbox, execution, [command]):
            return unscored(f"the sandbox has no {tool}, which `{command}` needs")
        if outage := await find_outage(self._proxy, output):
            reason = f"`{command}` failed during an outage: {outage}"
            return unscored(reason, retryable=True, counts_as_zero=not outage.is_verified)
        if refusal := find_refusal(self._proxy, output):
            return unscored(f"{refusal} ({failure})", counts_as_zero=True)
        return failed(failure)


def _cause(output: str) -> str:
    relevant = _NPM_NOISE.sub("", output)
    errors = [match[0].strip() for match in _ERROR_LINE.finditer(relevant)]
    return one_line(" | ".join(errors[:3])) or output_tail(relevant)
