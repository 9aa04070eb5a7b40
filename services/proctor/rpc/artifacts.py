"""The client of ArtifactService."""

import asyncio

import grpc

from proctor.errors import BadInput
from proctor.rpc.retrying import retry_unavailable
from proctor.rpc.status import calling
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
        async def upload() -> str:
            parts = (pb.UploadArtifactRequest(chunk=chunk) for chunk in archive.chunks(data))
            with calling(self._name):
                return (await self._stub.UploadArtifact(parts)).digest

        # An upload is retried for longer, because it may hold an hour of an agent's work.
        return await retry_unavailable(upload, self._retry_seconds * 30)

    async def get(self, digest: str) -> bytes:
        async def download() -> bytes:
            with calling(self._name):
                parts = self._stub.DownloadArtifact(pb.DownloadArtifactRequest(digest=digest))
                return b"".join([part.chunk async for part in parts])

        return await retry_unavailable(download, self._retry_seconds)

    async def put_files(self, files: archive.Files) -> str:
        return await self.put(await asyncio.to_thread(archive.pack, files))

    async def get_files(self, digest: str) -> archive.Files:
        """Downloads and unpacks a folder. An empty digest stands for an empty folder."""
        if not digest:
            return {}
        try:
            return await asyncio.to_thread(archive.unpack, await self.get(digest))
        except archive.ArchiveError as error:
            raise BadInput(f"artifact {digest} is not a folder: {error}") from error
