"""The client of ArtifactService."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable, Iterator

import grpc

from proctor.errors import BadInput, OutOfRange
from proctor.rpc.retrying import retry_unavailable
from proctor.rpc.status import calling
from proctor.rpc.uploads import send
from proctor.scratch import Spool
from proctor.tasks import in_thread
from proctor.v1 import artifact_pb2 as pb
from proctor.v1.artifact_pb2_grpc import ArtifactServiceStub
from proctor_supervisor import archive


class Artifacts:
    def __init__(
        self, channel: grpc.aio.Channel, retry_seconds: float = 0, name: str = "the scheduler"
    ) -> None:
        """`retry_seconds` is how long to keep trying while the scheduler is unavailable."""
        self._stub = ArtifactServiceStub(channel)
        self._retry_seconds, self._name = retry_seconds, name

    async def put(self, data: bytes) -> str:
        return await self._upload(lambda: archive.chunks(data))

    async def get(self, digest: str, max_bytes: int = archive.MAX_ARCHIVE_BYTES_IN_MEMORY) -> bytes:
        """Downloads an artifact into memory. Raises OutOfRange if it has over `max_bytes`."""

        async def download() -> bytes:
            data = bytearray()
            async with contextlib.aclosing(self._chunks(digest)) as chunks:
                async for chunk in chunks:
                    data += chunk
                    if len(data) > max_bytes:
                        limit = f"{max_bytes >> 20:,} MiB"
                        raise OutOfRange(f"artifact {digest} has over {limit}, too much to load")
            return bytes(data)

        return await retry_unavailable(download, self._retry_seconds)

    async def open(self, digest: str) -> archive.Entry:
        """Downloads an artifact of any size into a temporary file, to be read on demand."""

        async def download() -> archive.Entry:
            spool = Spool()
            async with contextlib.aclosing(self._chunks(digest)) as chunks:
                async for chunk in chunks:
                    await spool.awrite(chunk)
            return spool.entry()

        return await retry_unavailable(download, self._retry_seconds)

    async def put_files(self, files: archive.Files) -> str:
        return await self._upload(lambda: archive.stream(files))

    async def get_files(self, digest: str) -> archive.Files:
        """Downloads and unpacks a folder. An empty digest stands for an empty folder."""
        if not digest:
            return {}
        packed = await self.open(digest)
        try:
            return await asyncio.to_thread(archive.unpack, packed, archive.MAX_WORKSPACE_BYTES)
        except archive.ArchiveError as error:
            raise BadInput(f"artifact {digest} is not a folder: {error}") from error

    async def _upload(self, chunks: Callable[[], Iterator[bytes]]) -> str:
        async def upload() -> str:
            parts = (pb.UploadArtifactRequest(chunk=each) async for each in in_thread(chunks()))
            with calling(self._name):
                return (await send(self._stub.UploadArtifact(), parts)).digest

        # An upload is retried for longer, because it may hold an hour of an agent's work.
        return await retry_unavailable(upload, self._retry_seconds * 30)

    async def _chunks(self, digest: str) -> AsyncGenerator[bytes, None]:
        call = self._stub.DownloadArtifact(pb.DownloadArtifactRequest(digest=digest))
        try:
            with calling(self._name):
                async for part in call:
                    yield part.chunk
        finally:
            call.cancel()
