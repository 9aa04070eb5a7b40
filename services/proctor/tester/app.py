"""Finds a program in its workspace, installs it and starts it."""

import asyncio
import contextlib
import json
import re
from collections.abc import AsyncIterator
from pathlib import PurePosixPath

from proctor.display import last_words, one_line, printable, with_cause
from proctor.gateway.outages import find_outage, refusal
from proctor.gateway.proxy import Proxy
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import DEFAULT_INSTALL, DEFAULT_START
from proctor.tasks import background
from proctor.tester.verdicts import CannotTest, broken, undecided
from proctor.v1.benchmark_pb2 import App
from proctor_supervisor.archive import Files

_USES_NPM = re.compile(r"\b(npm|npx|yarn|pnpm)\b")
_NETWORK_ERROR = re.compile(r"\b(E5\d\d|E429|ECONNRESET|ETIMEDOUT|EPIPE|EINTEGRITY|FETCH_ERROR)\b")
_NPM_CHATTER = re.compile(
    r"^npm (warn|notice|error A complete log|ERR! A complete log).*", re.M | re.I
)
_ERROR_LINE = re.compile(r"^\W*(\w*Error\b|error\b|npm (error|ERR!)).*", re.M)


class Program:
    def __init__(self, app: App, files: Files, sandbox: Sandbox, proxy: Proxy) -> None:
        self._app, self.files, self._sandbox, self._proxy = app, files, sandbox, proxy
        self._transcript: list[tuple[str, Execution]] = []
        self._server: asyncio.Task[Execution] | None = None
        self.folder = ""

    @property
    def log(self) -> str:
        return "".join(f"$ {line}\n{run.stdout}{run.stderr}\n" for line, run in self._transcript)

    async def install(self) -> None:
        if _USES_NPM.search(self._app.start):
            self.folder = find_project(self.files)
        command, timeout = self._app.install, self._app.install_timeout_seconds
        if not command or (command == DEFAULT_INSTALL and not self._has("package.json")):
            return
        execution = await self._run(command, timeout)
        if execution.exit_code and _NETWORK_ERROR.search(str(execution.stdout)):
            execution = await self._run(command, timeout)  # a blip is over before it can be probed
        if execution.exit_code != 0:
            raise await self._blame(f"does not install: `{command}` {execution.ending}")

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        command = self._app.start
        if command == DEFAULT_START and not self._has("package.json"):
            if not self._has("server.js"):
                raise broken("the program does not start: it has no package.json")
            command = "node server.js --port $PORT"  # as npm would have it
        async with background(self._run(command, timeout=0)) as self._server:
            try:
                async with asyncio.timeout(self._app.start_timeout_seconds):
                    while not await self._answers():
                        await self.check_alive("does not start")
                        await asyncio.sleep(0.1)
            except TimeoutError:
                raise await self._blame(
                    f"does not start: nothing answered on port {self._sandbox.port} "
                    f"in {self._app.start_timeout_seconds:g} s"
                ) from None
            yield

    async def check_alive(self, otherwise: str) -> None:
        if self._server and self._server.done():
            command = self._transcript[-1][0]
            raise await self._blame(f"{otherwise}: `{command}` {self._server.result().ending}")

    def _has(self, name: str) -> bool:
        return str(PurePosixPath(self.folder, name)) in self.files

    async def _run(self, command: str, timeout: float) -> Execution:
        execution = Execution()
        self._transcript.append((command, execution))
        script = f"exec 2>&1\n{command}"
        if not timeout:
            # Through `cat`, a server that was put in the background keeps the command running.
            script = f"set -o pipefail; (\n{script}\n) | cat"
        await self._sandbox.run(
            ["bash", "-c", script], folder=self.folder, timeout=timeout, into=execution
        )
        return execution

    async def _answers(self) -> bool:
        """An open port is not enough: Create React App opens it before it has compiled."""
        try:
            with contextlib.closing(await self._sandbox.connect(self._sandbox.port)) as pipe:
                host = f"Host: localhost:{self._sandbox.port}\r\nAccept: text/html\r\n"
                await pipe.write(f"GET / HTTP/1.1\r\n{host}Connection: close\r\n\r\n".encode())
                return re.match(rb"HTTP/1\.\d (?!50[234])", await pipe.read()) is not None
        except OSError:
            return False

    async def _blame(self, what: str) -> CannotTest:
        command, execution = self._transcript[-1]
        output = printable(str(execution.stdout))
        if outage := await find_outage(self._proxy, output):
            return undecided(f"`{command}` failed during an outage: {outage}", retryable=True)
        if self._proxy.refused:
            return undecided(f"`{command}` failed, and {refusal(self._proxy.refused)}")
        return broken(with_cause(f"the program {what}", _cause(output)))


def find_project(files: Files) -> str:
    """The topmost folder with a package that can be started, else with any package or server."""
    paths = [path for path in map(PurePosixPath, files) if str(path) == printable(str(path))]
    packages = [path for path in paths if path.name == "package.json"]
    servers = [path for path in paths if path.name == "server.js"]
    startable = [
        package
        for package in packages
        if _has_start_script(files[str(package)].data) or package.with_name("server.js") in servers
    ]
    if not (candidates := startable or packages or servers):
        return ""
    depth = min(len(path.parts) for path in candidates)
    folders = ["/".join(path.parts[:-1]) for path in candidates if len(path.parts) == depth]
    if folders[1:]:
        names = one_line(", ".join(folders))
        raise broken(f"the program does not start: it has no package.json above {names}")
    return folders[0]


def _has_start_script(package: bytes) -> bool:
    try:
        return bool(json.loads(package)["scripts"]["start"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def _cause(output: str) -> str:
    said = _NPM_CHATTER.sub("", output)
    errors = [match[0].strip() for match in _ERROR_LINE.finditer(said)]
    return one_line(" | ".join(errors[:3])) or last_words(said)
