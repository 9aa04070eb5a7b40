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
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

from proctor_supervisor import awake, users
from proctor_supervisor.limits import Limits
from proctor_supervisor.v1.supervisor_pb2 import ExecuteRequest, ExecuteResponse

_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_LARGEST_PIPE = 1 << 20
_MAX_OUTPUT_BYTES = 64 << 20
_WATCH_SECONDS = 0.1
_SHORTAGES = errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN
_MEMORY_EVENTS = "/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"


class _Command:
    def __init__(self, pid: int, leaves_running: bool) -> None:
        self.pid, self.timed_out, self.breach = pid, False, ""
        self.leaves_running = leaves_running
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()


class Processes:
    """Acts as the sandbox's init: every orphan becomes its child, and it reaps them all."""

    def __init__(self, has_cgroup: bool, limits: Limits | None) -> None:
        self._has_cgroup, self._keeps_leftovers = has_cgroup, False
        self._memory_kills = _memory_kills if has_cgroup else lambda: 0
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
        self, request: ExecuteRequest, folder: Path, stdin: int = subprocess.DEVNULL
    ) -> AsyncGenerator[ExecuteResponse, None]:
        earlier_kills, argv, timeout = self._memory_kills(), request.argv, request.timeout_seconds
        try:
            launcher = self._limits.launcher if self._limits and not self._has_cgroup else []
            process, pipes = _start([*launcher, *argv], folder, request, stdin)
        except (OSError, ValueError) as error:
            has_processes = self._running or self._keeps_leftovers
            if getattr(error, "errno", 0) in _SHORTAGES and not has_processes:
                raise  # no command can have caused it, so the sandbox counts as lost
            yield ExecuteResponse(stderr=f"cannot start {argv[0]}: {error}\n".encode())
            yield ExecuteResponse(exit_code=127)
            return
        if self._has_cgroup:
            _prefer_as_victim(process.pid)
        command, printed = _Command(process.pid, request.leave_running), 0
        self._keeps_leftovers |= request.leave_running
        self._exits[process.pid] = command.exited
        self._running.add(command)
        # `_watch` runs as its own task, so that a slow reader cannot stretch the deadline.
        watch = asyncio.create_task(self._watch(command, timeout))
        try:
            async for update in _output(dict(pipes), watch):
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
            for pipe in pipes:
                (_discard_output if request.leave_running else os.close)(pipe)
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
        if command.timed_out or not command.leaves_running:
            _kill_group(command.pid)
        await command.exited
        self._running.remove(command)
        if not (self._running or self._keeps_leftovers):
            self.kill_all()

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                code = os.waitstatus_to_exitcode(child[1])
                if exited := self._exits.pop(child[0], None):
                    exited.set_result(code if code >= 0 else 128 - code)


def _start(
    argv: Sequence[str], folder: Path, request: ExecuteRequest, stdin: int
) -> tuple[subprocess.Popen[bytes], dict[int, str]]:
    """Returns the process, and the pipe of each of its output streams."""
    user = users.find(request.user) if request.user else None
    with contextlib.ExitStack() as ours, contextlib.ExitStack() as theirs:
        pipes, ends = {}, []
        for stream in ("stdout", "stderr"):
            reading, writing = os.pipe()
            ours.callback(os.close, reading)
            theirs.callback(os.close, writing)
            pipes[reading] = stream
            ends.append(writing)
        for end in (*ends, stdin):
            if user and end != subprocess.DEVNULL:
                os.fchown(end, user.id, user.group)  # or it could not open /dev/stderr
        process = subprocess.Popen(
            list(argv),
            cwd=folder,
            env={"HOME": user.home, **request.environment} if user else dict(request.environment),
            stdin=stdin,
            stdout=ends[0],
            stderr=ends[1],
            start_new_session=True,
            user=user.id if user else None,
            group=user.group if user else None,
            extra_groups=user.groups if user else None,
        )
        ours.pop_all()
    return process, pipes


def _prefer_as_victim(pid: int) -> None:
    """At the memory limit, the kernel then kills a command and not the supervisor."""
    with contextlib.suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def _discard_output(pipe: int) -> None:
    """Keeps a pipe open, or a server that was left running would die at its next log line."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        with contextlib.suppress(BlockingIOError):
            if not os.read(pipe, _LARGEST_PIPE):
                loop.remove_reader(pipe)
                os.close(pipe)

    loop.add_reader(pipe, read)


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
