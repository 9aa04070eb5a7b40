"""The supervisor's gRPC service."""

import asyncio
import contextlib
import hashlib
import hmac
import itertools
import os
import subprocess
from collections.abc import AsyncIterator, Iterable
from pathlib import Path
from typing import Any

import grpc

from proctor_supervisor import archive, folders, snapshot
from proctor_supervisor.pipes import Pipe, input_pipe, socket_pipe, splice
from proctor_supervisor.processes import Processes
from proctor_supervisor.v1 import supervisor_pb2 as pb
from proctor_supervisor.v1.supervisor_pb2_grpc import SupervisorServiceServicer

Context = grpc.aio.ServicerContext[Any, Any]


def digest_of(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


class Supervisor(SupervisorServiceServicer):
    def __init__(
        self, workspace: Path, secret_digest: str, processes: Processes, user: str
    ) -> None:
        self._workspace, self._user = workspace, user
        self._secret_digest = secret_digest
        self._processes = processes
        self._waiting: dict[int, Pipe] = {}
        self._connection_ids = itertools.count(1)

    async def Execute(self, request: pb.ExecuteRequest, context: Context) -> None:  # type: ignore[override]
        await self._authenticate(context)
        with contextlib.ExitStack() as resources:
            stdin = subprocess.DEVNULL
            if request.has_input:
                try:
                    stdin, pipe = await input_pipe(resources)
                except OSError:  # the sandbox's processes have used up our file descriptors
                    await context.write(pb.ExecuteResponse(input_connection_id=0))
                    await context.write(pb.ExecuteResponse(exit_code=127))
                    return
                await context.write(pb.ExecuteResponse(input_connection_id=self._hold(pipe)))
            request.user = request.user or self._user
            updates = self._processes.execute(request, self._workspace / request.folder, stdin)
            async with contextlib.aclosing(updates):
                async for update in updates:
                    await context.write(update)

    async def Upload(
        self, request_iterator: AsyncIterator[pb.UploadRequest], context: Context
    ) -> pb.UploadResponse:
        await self._authenticate(context)
        first = await anext(request_iterator)
        folder, owner = self._workspace / first.folder, first.user or self._user
        try:
            if first.replace:
                folders.empty(folder)
            await folders.write((each.chunk async for each in request_iterator), folder, owner)
            if first.replace or first.for_all:
                folders.set_access(folder, owner, first.for_all)
        except (archive.ArchiveError, OSError, ValueError) as error:
            async for (
                _
            ) in request_iterator:  # gRPC may hide the cause from one who is still writing
                pass
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, _printable(error))
        return pb.UploadResponse()

    async def Download(
        self, request: pb.DownloadRequest, context: Context
    ) -> AsyncIterator[pb.DownloadResponse]:
        await self._authenticate(context)
        files: Iterable[tuple[str, archive.Entry]] = ()
        try:
            if request.path:
                files = folders.read(Path(request.path), request.exclude)
            elif self._workspace.exists():
                skip = snapshot.SkipGenerated([os.fsdecode(path) for path in request.keep])
                files = archive.walk(self._workspace, skip, archive.MAX_WORKSPACE_BYTES)
            for chunk in archive.stream_sorted(files):
                yield pb.DownloadResponse(chunk=chunk)
        except archive.ArchiveError as error:
            await context.abort(grpc.StatusCode.FAILED_PRECONDITION, _printable(error))

    async def Listen(self, request: pb.ListenRequest, context: Context) -> None:  # type: ignore[override]
        await self._authenticate(context)
        arrivals: asyncio.Queue[int] = asyncio.Queue()

        def arrive(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            arrivals.put_nowait(self._hold(socket_pipe(reader, writer)))

        with contextlib.ExitStack() as listeners:
            listener = await asyncio.start_server(arrive, "127.0.0.1", request.port)
            listeners.callback(listener.close)
            if request.port:
                with contextlib.suppress(OSError):  # there may be no IPv6
                    second = await asyncio.start_server(arrive, "::1", request.port)
                    listeners.callback(second.close)
            await context.write(pb.ListenResponse(port=listener.sockets[0].getsockname()[1]))
            while True:
                await context.write(pb.ListenResponse(connection_id=await arrivals.get()))

    async def Tunnel(  # type: ignore[override]
        self, request_iterator: AsyncIterator[pb.TunnelRequest], context: Context
    ) -> None:
        await self._authenticate(context)
        first = await context.read()
        inner = (
            await _connect(first.port)
            if first.port
            else self._waiting.pop(first.connection_id, None)
        )
        if inner is None:
            await context.abort(grpc.StatusCode.NOT_FOUND, "nothing listens on that port")

        async def read() -> bytes:
            request = await context.read()
            return b"" if request is grpc.aio.EOF else bytes(request.data)

        async def write(data: bytes) -> None:
            await context.write(pb.TunnelResponse(data=data))

        await write(b"")
        await splice(inner, Pipe(read, write, close=lambda: None))

    async def Describe(self, request: pb.DescribeRequest, context: Context) -> pb.DescribeResponse:
        await self._authenticate(context)
        return pb.DescribeResponse(
            image_config=os.environ.get("PROCTOR_IMAGE", ""),
            processes=sum(1 for _ in Path("/proc").glob("[0-9]*")) - 1,
        )

    def _hold(self, pipe: Pipe) -> int:
        """Keeps a connection until the owner takes it over."""
        connection_id = next(self._connection_ids)
        self._waiting[connection_id] = pipe
        return connection_id

    async def _authenticate(self, context: Context) -> None:
        given = dict(context.invocation_metadata() or ()).get("secret", "")
        if not hmac.compare_digest(digest_of(str(given)), self._secret_digest):
            await context.abort(grpc.StatusCode.UNAUTHENTICATED, "only the owner may call")


async def _connect(port: int) -> Pipe | None:
    for host in ("127.0.0.1", "::1"):  # Vite may bind only the second
        with contextlib.suppress(OSError):
            return socket_pipe(*await asyncio.open_connection(host, port))
    return None


def _printable(error: Exception) -> str:
    return str(error).encode(errors="replace").decode()[:1000]
