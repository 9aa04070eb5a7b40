"""The interface to a running sandbox, which is the same for every backend."""

import asyncio
import contextlib
import functools
import os
import signal
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import grpc

from proctor.display import one_line
from proctor.errors import Misconfigured, ProctorError
from proctor.rpc.uploads import send
from proctor.sandboxes import images, sockets
from proctor.sandboxes.output import Execution
from proctor.scratch import Spool
from proctor.tasks import TaskSet, in_thread
from proctor.v1.trial_pb2 import Pod
from proctor_supervisor import archive, awake, snapshot
from proctor_supervisor.pipes import Pipe
from proctor_supervisor.v1 import supervisor_pb2 as pb
from proctor_supervisor.v1.supervisor_pb2_grpc import SupervisorServiceStub

_KILLED = 128 + signal.SIGKILL, 128 + signal.SIGTERM
_REPORT_SECONDS = 20  # how long a cluster may take to report why a pod ended
_COPY_SECONDS = 1800  # enough for the largest workspace at 1.2 MB a second
MAX_CONNECTIONS = 128


class SandboxLost(ProctorError):
    """The sandbox did not start, or stopped answering. That is never the agent's fault."""


class OutOfMemory(SandboxLost):
    """The sandbox's processes used up its memory, and the supervisor was killed with them."""


class OutOfDisk(SandboxLost):
    """The cluster evicted the pod because it used too much disk space."""


class Killed(SandboxLost):
    """The supervisor in a task's image ended or failed, which a root agent may have caused."""


class Unwritable(SandboxLost):
    """Files cannot be put into the sandbox, perhaps because of what a command did there."""

    @property
    def cause(self) -> str:
        return str(self).removeprefix("the sandbox was lost: ")


# These count as zero. So does Unwritable, once the agent or its program has run.
MAY_BE_SELF_INFLICTED = OutOfMemory, OutOfDisk, Killed


@dataclass(frozen=True)
class Streams:
    """Callbacks that supply a command's input, and receive its output as it is printed."""

    read_stdin: Callable[[], Awaitable[bytes]]  # returns b"" at the end of the input
    write_stdout: Callable[[bytes], Awaitable[None]]
    write_stderr: Callable[[bytes], Awaitable[None]]


@dataclass(frozen=True)
class SandboxInfo:
    """A backend's description of a sandbox that it started, and of how to reach it."""

    channel: grpc.aio.Channel
    secret: str
    root: PurePosixPath  # holds workspace, home and tmp
    search_path: str
    port: int
    isolated: bool  # its network and files are its own
    # Puts files where the sandbox can read them and not write, and returns that folder.
    share: Callable[[str, archive.Files], Awaitable[PurePosixPath]]
    pod: Pod | None = None
    # Leads to a second supervisor, which sees the workspace and survives an out-of-memory kill.
    keeper: grpc.aio.Channel | None = None
    # Returns why the sandbox ended, and waits up to the given number of seconds to find out.
    diagnose: Callable[[float], Awaitable[SandboxLost | None]] | None = None
    # A faster way to its loopback than tunnels, if the sandbox is a child of this process.
    socket_source: sockets.SocketSource | None = None


class Sandbox:
    def __init__(self, info: SandboxInfo) -> None:
        self.port, self.isolated, self.share = info.port, info.isolated, info.share
        self.pod, self.is_sealed = (
            info.pod,
            info.isolated and not (info.pod and info.pod.open_network),
        )
        self.workspace, self.search_path = info.root / "workspace", info.search_path
        self.usual_variables = {
            "LANG": "C.UTF-8",
            "PORT": str(info.port),
            "CI": "true",  # without it, dev servers quit when their input is closed
            "BROWSER": "none",
            "NO_COLOR": "1",
        }
        self.environment = self.usual_variables | {
            "PATH": info.search_path,
            "HOME": str(info.root / "home"),
            "TMPDIR": str(info.root / "tmp"),
        }
        # How commands run. A task changes these from one phase to the next.
        self.folder, self.user, self.leaves_running = "", "", False
        self.image: images.ImageConfig | None = None
        self._stub = SupervisorServiceStub(info.channel)
        self._keeper = SupervisorServiceStub(info.keeper) if info.keeper else self._stub
        self._diagnose, self._sockets = info.diagnose, info.socket_source
        self.loss: SandboxLost | None = None
        self.lost_a_command = False  # set at once, whereas `loss` may be set much later
        self.breach = ""  # describes the last limit that a command exceeded
        self._secret = (("secret", info.secret),)
        self._tasks, self._listeners = TaskSet(), contextlib.ExitStack()
        self._own_ports = {info.port}
        self._keep: set[str] = set()

    def adopt(self, image: images.ImageConfig) -> None:
        """From now on, commands run as they would in a plain container of this image."""
        self.image, self.folder, self.user = image, image.workdir or "/", image.user or "root"
        self.environment = {"PATH": images.SEARCH_PATH, "HOSTNAME": "sandbox", **image.variables}
        self.search_path = self.environment["PATH"]

    @property
    def python(self) -> str:
        """The Python for Proctor's own scripts."""
        return images.PYTHON if self.image else "python3"

    async def describe(self) -> pb.DescribeResponse:
        def too_old(_: str) -> Exception:
            return Misconfigured("the sandbox image is too old to run tasks")

        async with self._translate_errors(grpc.StatusCode.UNIMPLEMENTED, too_old):
            request = pb.DescribeRequest()
            return await self._stub.Describe(request, metadata=self._secret, timeout=60)

    async def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float = 0,
        folder: str = "",
        environment: Mapping[str, str] | None = None,
        into: Execution | None = None,
        streams: Streams | None = None,
    ) -> Execution:
        """Runs a command to its end, or until cancelled. `into` is filled in as it runs."""
        execution = into or Execution()
        request = pb.ExecuteRequest(
            argv=argv,
            folder=folder or self.folder,
            user=self.user,
            leave_running=self.leaves_running,
            environment={**self.environment, **(environment or {})},
            timeout_seconds=timeout,
            has_input=streams is not None,
        )
        started = awake.now()
        # The supervisor enforces the limit; this deadline is for a supervisor that has frozen.
        call = self._stub.Execute(
            request, metadata=self._secret, timeout=(timeout and timeout + 60) or None
        )
        try:
            async with self._translate_errors(), contextlib.aclosing(TaskSet()) as feeding:
                async for update in self._updates(call, request.has_input):
                    if streams:
                        await self._forward_streams(update, streams, feeding)
                    execution.stdout.add(update.stdout)
                    execution.stderr.add(update.stderr)
                    if update.HasField("exit_code"):
                        execution.exit_code = update.exit_code
                    if update.breach:
                        execution.breach = self.breach = one_line(update.breach)
                    execution.out_of_memory |= update.out_of_memory
                    execution.seconds = awake.now() - started
            # A pod that is going down may lose its commands a moment before its supervisor.
            if execution.exit_code in _KILLED and (loss := await self._find_loss(0)):
                raise loss
        except OutOfMemory:
            execution.exit_code, execution.out_of_memory = _KILLED[0], True
        finally:
            call.cancel()
        return execution

    async def run_system(self, argv: Sequence[str], timeout: float) -> Execution:
        """Runs one of the system's own commands, whatever has been put before it on PATH."""
        return await self.run(argv, timeout=timeout, environment={"PATH": self.search_path})

    async def sync(self) -> None:
        """Returns once a cancelled command, and all that it started, has been killed."""
        await self.run_system(["true"], 60)

    async def upload(self, files: archive.Files) -> None:
        self.keep(files)
        await self._upload(self._stub, files, pb.UploadRequest(user=self.user))

    def keep(self, files: archive.Files) -> None:
        """Keeps these files in snapshots, even if they are named like logs or build output."""
        self._keep |= snapshot.possibly_generated(files)

    async def upload_to_keeper(
        self, files: archive.Files, folder: PurePosixPath, owner: str = ""
    ) -> None:
        await self._upload(self._keeper, files, pb.UploadRequest(folder=str(folder), user=owner))

    async def write(
        self, folder: str, files: archive.Files, *, replace: bool = False, for_all: bool = False
    ) -> None:
        """Writes the current user's files to any folder.

        `replace` empties the folder first, and `for_all` lets every user write to it.
        """
        request = pb.UploadRequest(folder=folder, replace=replace, for_all=for_all, user=self.user)
        await self._upload(self._stub, files, request)

    async def read(self, path: str, exclude: Sequence[str] = ()) -> archive.Files:
        """Returns a file or a folder under its own name, or nothing. Raises ArchiveError."""
        request = pb.DownloadRequest(path=path, exclude=exclude)
        return await self._download(self._stub, request, archive.MAX_BYTES)

    async def snapshot(self) -> archive.Files:
        """Returns the program in the workspace. Raises ArchiveError if it cannot be archived."""
        keep = frozenset(self._keep)
        request = pb.DownloadRequest(keep=map(os.fsencode, keep))
        files = await self._download(self._keeper, request, archive.MAX_WORKSPACE_BYTES)
        return await asyncio.to_thread(snapshot.program, files, keep)

    async def connect(self, port: int) -> Pipe:
        """Connects to a port inside. Raises ConnectionRefusedError if nothing listens there."""
        if not self.isolated and port not in self._own_ports:
            raise ConnectionRefusedError("without isolation, other ports belong to the machine")
        return await self.connect_unchecked(port)

    async def connect_unchecked(self, port: int) -> Pipe:
        """Connects to a port that Proctor itself has opened inside the sandbox."""
        if self._sockets and (taken := await self._sockets.take()):
            return await sockets.connect(taken, port)
        return await self._tunnel(pb.TunnelRequest(port=port))

    async def listen(self, serve: Callable[[Pipe], Awaitable[None]], port: int = 0) -> int:
        """Opens a port in the sandbox, and serves up to MAX_CONNECTIONS of its connections here."""
        slots = asyncio.Semaphore(MAX_CONNECTIONS)

        async def take_over(opening: Callable[[], Awaitable[Pipe]]) -> None:
            with contextlib.suppress(SandboxLost, OSError):
                await serve(await opening())

        async def accept() -> None:
            with contextlib.suppress(grpc.aio.AioRpcError):  # the next command reports the loss
                async for opening in arrivals:
                    await slots.acquire()  # the rest wait in the sandbox, and use its resources
                    serving = self._tasks.start(take_over(opening))
                    serving.add_done_callback(lambda _: slots.release())

        if not port and self._sockets and (taken := await self._sockets.take()):
            listener = self._listeners.enter_context(sockets.listen(taken))
            port, arrivals = listener.getsockname()[1], sockets.arrivals(listener)
        else:
            port, arrivals = await self._listen_for_tunnels(port)
        self._tasks.start(accept())
        self._own_ports.add(port)
        return port

    async def aclose(self) -> None:
        with self._listeners:
            await self._tasks.aclose()

    async def _listen_for_tunnels(self, port: int) -> tuple[int, sockets.Arrivals]:
        updates = aiter(self._stub.Listen(pb.ListenRequest(port=port), metadata=self._secret))
        async with self._translate_errors():
            port = (await anext(updates)).port
        return port, (
            functools.partial(self._tunnel, pb.TunnelRequest(connection_id=update.connection_id))
            async for update in updates
        )

    async def _updates(
        self, call: AsyncIterable[pb.ExecuteResponse], awaits_input: bool
    ) -> AsyncIterator[pb.ExecuteResponse]:
        try:
            async for update in call:
                if awaits_input and not update.HasField("input_connection_id"):
                    raise SandboxLost("the sandbox's image is too old to give a command input")
                awaits_input = False
                yield update
        except grpc.aio.AioRpcError:
            self.lost_a_command = True
            raise

    async def _forward_streams(
        self, update: pb.ExecuteResponse, streams: Streams, feeding: TaskSet
    ) -> None:
        async def feed(pipe: Pipe) -> None:
            # A command may end before its input does. The Execute call reports a broken channel.
            with contextlib.closing(pipe), contextlib.suppress(OSError):
                while data := await streams.read_stdin():
                    await pipe.write(data)
                await pipe.write(b"")
                await asyncio.Event().wait()  # closing now could discard data still in transit

        if update.input_connection_id:
            pipe = await self._tunnel(pb.TunnelRequest(connection_id=update.input_connection_id))
            feeding.start(feed(pipe))
        elif update.stdout:
            await streams.write_stdout(update.stdout)
        elif update.stderr:
            await streams.write_stderr(update.stderr)

    async def _upload(
        self, stub: SupervisorServiceStub, files: archive.Files, first: pb.UploadRequest
    ) -> None:
        async def requests() -> AsyncIterator[pb.UploadRequest]:
            yield first
            async for chunk in in_thread(archive.stream(files)):
                yield pb.UploadRequest(chunk=chunk)

        async with self._translate_errors():
            await send(stub.Upload(metadata=self._secret, timeout=_COPY_SECONDS), requests())

    async def _download(
        self, stub: SupervisorServiceStub, request: pb.DownloadRequest, max_bytes: int
    ) -> archive.Files:
        spool = Spool()
        call = stub.Download(request, metadata=self._secret, timeout=_COPY_SECONDS)
        try:
            async with self._translate_errors(
                grpc.StatusCode.FAILED_PRECONDITION, archive.ArchiveError
            ):
                async for part in call:
                    await spool.awrite(part.chunk)
                    if spool.size > max_bytes + archive.MAX_HEADER_BYTES:
                        raise archive.ArchiveError("it is over the size limit")
        finally:
            call.cancel()
        return await asyncio.to_thread(archive.unpack, spool.entry(), max_bytes)

    async def _tunnel(self, first: pb.TunnelRequest) -> Pipe:
        call = self._stub.Tunnel(metadata=self._secret)

        async def read() -> bytes:
            async with _translate_tunnel_errors():
                response = await call.read()
            return response.data if isinstance(response, pb.TunnelResponse) else b""

        async def write(data: bytes) -> None:
            async with _translate_tunnel_errors():
                await call.write(pb.TunnelRequest(data=data))

        async with self._translate_errors(grpc.StatusCode.NOT_FOUND, ConnectionRefusedError):
            with contextlib.suppress(asyncio.InvalidStateError):  # the read below says why
                await call.write(first)
            await call.read()
        return Pipe(read, write, call.cancel)

    @contextlib.asynccontextmanager
    async def _translate_errors(
        self,
        expected: grpc.StatusCode | None = None,
        raises: Callable[[str], Exception] = SandboxLost,
    ) -> AsyncIterator[None]:
        try:
            yield
        except grpc.aio.AioRpcError as error:
            if error.code() == expected:
                raise raises(error.details() or "") from error
            is_gone = error.code() != grpc.StatusCode.FAILED_PRECONDITION
            loss = await self._find_loss(_REPORT_SECONDS if is_gone else 0)
            # Had a pod's supervisor ended, the cluster would have said so. Its network has failed.
            is_cut_off = self.pod and error.code() == grpc.StatusCode.UNAVAILABLE
            may_be_agent = self.image and not is_cut_off
            kind = Unwritable if not is_gone else Killed if may_be_agent else SandboxLost
            raise loss or kind(f"the sandbox was lost: {error.details()}") from error

    async def _find_loss(self, seconds: float) -> SandboxLost | None:
        if self._diagnose:
            self.loss = await self._diagnose(seconds)
        return self.loss


@contextlib.asynccontextmanager
async def _translate_tunnel_errors() -> AsyncIterator[None]:
    try:
        yield
    except (grpc.aio.AioRpcError, asyncio.InvalidStateError) as error:
        raise ConnectionResetError("the tunnel broke") from error
