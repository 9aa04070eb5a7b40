"""Installs a program, and starts and stops it."""

import asyncio
import contextlib
import functools
import re
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath

from proctor.display import one_line, output_tail, printable, with_cause
from proctor.gateway.outages import find_outage, find_refusal
from proctor.gateway.proxy import Proxy
from proctor.programs.cache import InstallCache
from proctor.programs.installer import Installer
from proctor.programs.pip import RUNS_PIP
from proctor.programs.project import SeveralProjects
from proctor.programs.steps import Step
from proctor.programs.virtualenv import Virtualenv
from proctor.sandboxes.output import Execution
from proctor.sandboxes.sandbox import Sandbox
from proctor.settings import DEFAULT_START
from proctor.tasks import stop
from proctor.tester.program.missing_tools import missing_tool
from proctor.tester.program.network_trouble import (
    may_be_network_trouble,
    network_trouble,
    without_program,
)
from proctor.tester.verdicts import PAUSED, CannotTest, failed, unscored
from proctor.v1.benchmark_pb2 import App
from proctor.v1.trial_pb2 import OUTCOME_UNSCORED
from proctor_supervisor import awake
from proctor_supervisor.archive import ArchiveError, Files, differences

_NPM_NOISE = re.compile(r"^npm (warn|notice|(error|ERR!) A complete log).*", re.M | re.I)
_ERROR_LINE = re.compile(r"^[^\w\n]*(\w*Error\b|error\b|ERROR:|npm (error|ERR!)).*", re.M)
_RETURNED = "[the start command has returned]"
_DAEMON_SECONDS = 10  # for a server that the start command left in the background to answer
_MAX_TRIES = 4
_NOT_FROM_PIP = "npm", "npx", "node", "ensurepip"


class _TimedOut(Exception):
    """An install or a start timed out. The message is reported if that happens again."""


class Program:
    def __init__(
        self, app: App, files: Files, sandbox: Sandbox, proxy: Proxy, virtualenv: Virtualenv | None
    ) -> None:
        self.app, self.files, self._sandbox, self._proxy = app, files, sandbox, proxy
        self._transcript: list[tuple[str, Execution]] = []
        self._server: asyncio.Task[Execution] | None = None
        self._as_installed: Files | None = None
        self.has_run = self._has_run_pip = False
        self.folder, self.virtualenv = "", virtualenv
        # Why an optional step of the install failed, if that was not the program's fault.
        self.excuse: CannotTest | None = None
        self.install_failure = ""  # and why one failed, if it was

    @property
    def log(self) -> str:
        """The output of installing and starting the app: the first six commands and the last."""
        shown = self._transcript[:-1][:6] + self._transcript[-1:]
        return "".join(f"$ {line}\n{run.stdout}{run.stderr}\n" for line, run in shown)

    async def install(self, cache: InstallCache) -> None:
        try:
            installer = Installer(self.app, self.files, self._sandbox, self.virtualenv)
        except SeveralProjects as error:
            raise failed(f"the program does not start: {error}") from error
        self.folder, first_steps = installer.folder, [await installer.upload(cache)]
        for step in installer.copied:
            note = Execution()
            note.stdout.add(b"[copied from the install of this manifest and lockfile]")
            self._transcript.append((step.command, note))

        async def attempt() -> None:
            self.excuse, self.install_failure = None, ""
            for step in first_steps.pop() if first_steps else await installer.start_again():
                await (self._install_if_possible if step.is_optional else self._install)(step)

        await self._with_retries(attempt)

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

    async def _install_if_possible(self, step: Step) -> None:
        try:
            try:
                await self._install(step)
            except _TimedOut as late:
                raise unscored(f"the program {late}", retryable=True, counts_as_zero=True) from late
        except CannotTest as ended:
            if ended.report.outcome == OUTCOME_UNSCORED:
                self.excuse = self.excuse or ended
            else:
                self.install_failure = ended.report.reason

    async def _install(self, step: Step) -> None:
        command = step.command
        run = functools.partial(
            self._run, command, timeout=self.app.install_timeout_seconds, folder=step.folder
        )
        if self.virtualenv and self.virtualenv.has_pip and RUNS_PIP.search(command):
            self._has_run_pip = True
        execution = await run()
        is_doubtful = self._proxy.reached and may_be_network_trouble(execution)
        if is_doubtful and (script := without_program(step, self.files)):
            plain = await run(script)
            if self._proxy.reached and (cause := network_trouble(plain)):
                # The program's settings or its choice of packages could still be the cause.
                outage = await find_outage(self._proxy, printable(str(plain.stdout)))
                reason = f"`{command}` failed during an outage: {cause}"
                raise unscored(reason, retryable=True, counts_as_zero=not outage.is_verified)
            execution = await run()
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

    async def _reset_files(self) -> None:
        # If the files are too large to compare, they stay. The restart still clears the app's
        # memory.
        with contextlib.suppress(ArchiveError):
            now = await self._sandbox.snapshot()
            installed = self._as_installed = self._as_installed or now
            changed = await asyncio.to_thread(differences, now, installed)
            stale = [path for path in changed if path in now and path == printable(path)]
            for start in range(0, len(stale), 500):
                await self._sandbox.run(
                    ["rm", "-rf", "--", *stale[start : start + 500]], timeout=60
                )
            if lost := {path: installed[path] for path in changed if path in installed}:
                await self._sandbox.upload(lost)

    async def _run(
        self, command: str, script: str = "", timeout: float = 0, folder: str | None = None
    ) -> Execution:
        execution = Execution()
        self._transcript.append((command, execution))
        self._proxy.forget()
        self.has_run = True
        argv = ["bash", "-c", f"exec 2>&1\n{script or command}"]
        folder = self.folder if folder is None else folder
        return await self._sandbox.run(argv, folder=folder, timeout=timeout, into=execution)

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
            # The program's requirements may have been meant to bring the tool.
            is_zero = self._has_run_pip and tool not in _NOT_FROM_PIP
            reason = f"the sandbox has no {tool}, which `{command}` needs"
            return unscored(reason, counts_as_zero=is_zero)
        if "requires a different Python" in output:
            return unscored(f"{failure}; name an image that has it in `app`", counts_as_zero=True)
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
