"""Starts commands, reads their output, and makes sure that no process outlives them."""

import asyncio
import contextlib
import ctypes
import errno
import math
import os
import re
import signal
import subprocess
import sys
from collections.abc import AsyncGenerator, Mapping, Sequence
from pathlib import Path

from proctor_supervisor import awake
from proctor_supervisor.limits import Limits
from proctor_supervisor.v1.supervisor_pb2 import ExecuteResponse

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_LARGEST_PIPE = 1 << 20
_MAX_OUTPUT_BYTES = 64 << 20
_WATCH_SECONDS = 0.1
_SHORTAGES = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN
_MEMORY_EVENTS = "/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"


class _Command:
    def __init__(self, pid: int) -> None:
        self.pid, self.timed_out, self.breach = pid, False, ""
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()


class Processes:
    """Acts as the sandbox's init: every orphan becomes its child, and it reaps them all."""

    def __init__(self, watch_memory: bool, limits: Limits | None) -> None:
        """`watch_memory` is for a sandbox that has a cgroup of its own."""
        self._memory_kills = _memory_kills if watch_memory else lambda: 0
        self._exits: dict[int, asyncio.Future[int]] = {}
        self._running: set[_Command] = set()
        self._limits = limits
        if sys.platform == "linux":
            libc = ctypes.CDLL(None)
            libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            # Commands share our uid; this keeps them out of our memory and descriptors.
            libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    async def execute(
        self,
        argv: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        timeout: float,
        stdin: int = subprocess.DEVNULL,
    ) -> AsyncGenerator[ExecuteResponse, None]:
        earlier_kills = self._memory_kills()
        try:
            launcher = self._limits.launcher if self._limits else []
            process = _start([*launcher, *argv], folder, environment, stdin)
        except (OSError, ValueError) as error:
            if getattr(error, "errno", 0) in _SHORTAGES and not self._running:
                raise  # no command can have caused it, so the sandbox counts as lost
            yield ExecuteResponse(stderr=f"cannot start {argv[0]}: {error}\n".encode())
            yield ExecuteResponse(exit_code=127)
            return
        command, printed = _Command(process.pid), 0
        self._exits[process.pid] = command.exited
        self._running.add(command)
        # `_watch` runs as its own task, so that a slow reader cannot stretch the deadline.
        watch = asyncio.create_task(self._watch(command, timeout))
        assert process.stdout and process.stderr  # noqa: PT018
        with process.stdout, process.stderr:
            pipes = {process.stdout.fileno(): "stdout", process.stderr.fileno(): "stderr"}
            try:
                async for update in _output(pipes, watch):
                    if (printed := printed + update.ByteSize()) > _MAX_OUTPUT_BYTES:
                        command.breach = f"printed over {_MAX_OUTPUT_BYTES >> 20} MiB"
                        _kill_group(process.pid)
                        break
                    yield update
                await asyncio.wait([watch])
            finally:
                process.returncode = 0  # Popen must not wait for a pid that we reap
                if not watch.done():
                    _kill_group(process.pid)
        if self._memory_kills() > earlier_kills:
            yield ExecuteResponse(out_of_memory=True)
        if command.breach:
            yield ExecuteResponse(breach=command.breach)
            yield ExecuteResponse(exit_code=128 + signal.SIGKILL)
        elif command.timed_out:
            yield ExecuteResponse(timed_out=True)
        else:
            yield ExecuteResponse(exit_code=command.exited.result())

    def kill_all(self) -> None:
        if os.getpid() == 1:
            with contextlib.suppress(ProcessLookupError):
                os.kill(-1, signal.SIGKILL)  # as init, kills the rest of the namespace
            return
        import psutil  # needed, and available, only when there is no PID namespace

        killed: set[psutil.Process] = set()
        while strays := set(psutil.Process().children(recursive=True)) - killed:
            for stray in strays:
                with contextlib.suppress(psutil.Error):
                    stray.kill()
            killed |= strays

    async def _watch(self, command: _Command, timeout: float) -> None:
        deadline = awake.now() + (timeout or math.inf)
        pause = _WATCH_SECONDS if self._limits else 3600
        while not command.exited.done() and (left := deadline - awake.now()) > 0:
            await asyncio.wait([command.exited], timeout=min(left, pause))
            if self._limits and (breach := self._limits.breach()):
                for each in self._running:
                    each.breach = each.breach or breach
                self.kill_all()
        command.timed_out = not command.exited.done()
        _kill_group(command.pid)
        await command.exited
        self._running.remove(command)
        if not self._running:
            self.kill_all()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(child[1])
                if exited := self._exits.pop(child[0], None):
                    exited.set_result(code if code >= 0 else 128 - code)


def _start(
    argv: Sequence[str], folder: Path, environment: Mapping[str, str], stdin: int
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        list(argv),
        cwd=folder,
        env=dict(environment),
        stdin=stdin,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def _memory_kills() -> int:
    for events in map(Path, _MEMORY_EVENTS):  # of cgroup v2, and of v1
        with contextlib.suppress(OSError):
            if found := re.search(r"^oom_kill (\d+)", events.read_text(), re.M):
                return int(found[1])
    return 0


def _kill_group(pid: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


async def _output(
    pipes: dict[int, str], ended: asyncio.Task[None]
) -> AsyncGenerator[ExecuteResponse, None]:
    """Reads until the command ends, not until its pipes close: a child may hold those open."""
    for pipe in pipes:
        os.set_blocking(pipe, False)
    last_round = False
    while not last_round:
        await _readable(list(pipes), ended)
        last_round = ended.done()
        for pipe, stream in list(pipes.items()):
            try:
                data = os.read(pipe, _LARGEST_PIPE)
            except BlockingIOError:
                continue
            if not data:
                del pipes[pipe]
            elif stream == "stdout":
                yield ExecuteResponse(stdout=data)
            else:
                yield ExecuteResponse(stderr=data)


async def _readable(pipes: list[int], ended: asyncio.Task[None]) -> None:
    loop = asyncio.get_running_loop()
    ready: asyncio.Future[None] = loop.create_future()

    def wake() -> None:
        if not ready.done():
            ready.set_result(None)

    for pipe in pipes:
        loop.add_reader(pipe, wake)
    try:
        await asyncio.wait([ready, ended], return_when=asyncio.FIRST_COMPLETED)
    finally:
        for pipe in pipes:
            loop.remove_reader(pipe)
