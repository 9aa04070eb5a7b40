"""Runs a supervisor as a child process, for the `local` and `none` backends."""

import asyncio
import contextlib
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from proctor import shortages
from proctor.display import output_tail, with_cause
from proctor.rpc.channels import open_channel
from proctor.sandboxes.sandbox import Sandbox, SandboxInfo, SandboxLost
from proctor.sandboxes.sockets import SocketSource
from proctor.scratch import private_folder
from proctor.tasks import uninterrupted
from proctor_supervisor import archive, awake
from proctor_supervisor.service import digest_of

SUPERVISOR_ENVIRONMENT = {
    "GRPC_ENABLE_FORK_SUPPORT": "0",  # gRPC's fork handlers can hang a server that forks
    "GRPC_VERBOSITY": "NONE",
    "PYTHONUTF8": "1",
}
SOCKET = "supervisor"


@dataclass(frozen=True)
class Scratch:
    """A sandbox's private folder on the machine."""

    path: Path

    @property
    def shared(self) -> Path:
        return self.path / "shared"

    @property
    def sockets(self) -> Path:
        return self.path / "sockets"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Scratch]:
    with private_folder() as path:
        scratch = Scratch(path)
        for folder, mode in (scratch.shared, 0o755), (scratch.sockets, 0o777):
            folder.mkdir()
            folder.chmod(mode)  # the private parent folder keeps other users out
        yield scratch


@contextlib.asynccontextmanager
async def supervised(
    argv: Sequence[str],
    scratch: Scratch,
    *,
    root: PurePosixPath,
    shared: PurePosixPath,
    search_path: str,
    port: int,
    isolated: bool,
) -> AsyncIterator[Sandbox]:
    """Runs `argv`, which must start a supervisor that listens in `scratch.sockets`."""

    async def share(name: str, files: archive.Files) -> PurePosixPath:
        await asyncio.to_thread(_write_read_only, files, scratch.shared / name)
        return shared / name

    secret = secrets.token_hex(16)
    async with (
        shortages.reserve_sandbox_files(),
        _supervisor([*argv, digest_of(secret)], scratch.path / "log") as source,
    ):
        # Move the socket out of the sandbox's reach, so that it cannot be swapped for a link.
        address = (scratch.sockets / SOCKET).rename(scratch.path / SOCKET)
        scratch.sockets.rmdir()  # or the sandbox could fill the machine's disk through it
        async with open_channel(f"unix:{address}") as channel:
            info = SandboxInfo(
                channel, secret, root, search_path, port, isolated, share, socket_source=source
            )
            async with contextlib.aclosing(Sandbox(info)) as sandbox:
                yield sandbox


@contextlib.asynccontextmanager
async def _supervisor(argv: Sequence[str], log: Path) -> AsyncIterator[SocketSource]:
    ours, theirs = socket.socketpair()  # the supervisor ends when we hang up or die
    with theirs, log.open("wb") as errors:
        process = await asyncio.create_subprocess_exec(
            *argv,
            stdin=theirs.fileno(),
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            cwd="/",
            env=SUPERVISOR_ENVIRONMENT,
            start_new_session=True,  # Ctrl-C reaches only Proctor, which then stops it cleanly
        )
    assert process.stdout
    try:
        try:
            async with awake.timeout(60):
                greeting = await process.stdout.readline()
        except TimeoutError:
            greeting = b""
        if greeting != b"ready\n":
            cause = output_tail(log.read_text(errors="replace"))
            raise SandboxLost(with_cause("the sandbox did not start", cause))
        yield SocketSource(ours)
    finally:
        with ours:
            with contextlib.suppress(OSError):  # macOS refuses it if the supervisor has gone
                ours.shutdown(socket.SHUT_WR)
            await uninterrupted(_wait_or_kill(process))


async def _wait_or_kill(process: asyncio.subprocess.Process) -> None:
    try:
        await asyncio.wait_for(process.wait(), timeout=5)
    except TimeoutError:
        os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _write_read_only(files: archive.Files, folder: Path) -> None:
    folder.mkdir()
    archive.write_folder(files, folder)
    for path in [*folder.rglob("*"), folder]:
        if not path.is_symlink():
            path.chmod(0o555 if path.stat().st_mode & 0o100 else 0o444)
