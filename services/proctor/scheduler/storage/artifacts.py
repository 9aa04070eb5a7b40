"""Artifacts, addressed by their SHA-256, and ArtifactService."""

import asyncio
import re
from collections.abc import AsyncIterator

from proctor.display import one_line
from proctor.errors import BadInput, DataLoss, NotFound, ProctorError
from proctor.rpc.server import Context
from proctor.scheduler.storage.blobs import Blobs
from proctor.scheduler.storage.grants import Grants
from proctor.scratch import Spool
from proctor.tasks import in_thread
from proctor.v1 import artifact_pb2 as pb
from proctor.v1.artifact_pb2_grpc import ArtifactServiceServicer
from proctor_supervisor import archive


class ArtifactStore:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def spool(self) -> Spool:
        return Spool(self._blobs.when_full)

    def put(self, data: bytes | archive.Entry) -> str:
        entry = data if isinstance(data, archive.Entry) else archive.Entry(data)
        self._blobs.write(_key(entry.digest), entry)
        return entry.digest

    def put_files(self, files: archive.Files) -> str:
        return self.put(self.spool().extend(archive.stream(files)).entry())

    def get(self, digest: str, field: str = "digest") -> bytes:
        if (found := self.open(digest, field)).size > archive.MAX_BYTES:
            limit = f"{archive.MAX_BYTES >> 20} MiB"
            raise BadInput(f"artifact {digest} has over {limit}, too much to load", field=field)
        return found.data

    def open(self, digest: str, field: str = "digest") -> archive.Entry:
        """Checks the whole artifact first, so that no one gets a part of a damaged one."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise BadInput(f"'{one_line(digest)}' is not a SHA-256 in lowercase hex", field=field)
        if (data := self._blobs.read(_key(digest))) is None:
            raise NotFound(f"there is no artifact {digest}", field=field)
        if data.digest != digest:
            raise DataLoss(f"artifact {digest} is damaged")
        return data

    def register_store(self, store_id: str) -> None:
        self._blobs.write(f"stores/{store_id}", archive.Entry())

    def stores(self) -> list[str]:
        """Returns the marker key of each store that keeps its artifacts here."""
        return self._blobs.keys("stores/")

    def digests(self) -> list[str]:
        names = (key.rpartition("/")[2] for key in self._blobs.keys(""))
        return [name for name in names if re.fullmatch("[0-9a-f]{64}", name)]

    def remove(self, digest: str, written_until: float) -> int | None:
        """Deletes an artifact and returns its size, or None if it is missing or written later."""
        return self._blobs.remove(_key(digest), written_until)

    def get_files(
        self, digest: str, field: str, max_bytes: int = archive.MAX_BYTES
    ) -> archive.Files:
        try:
            return archive.unpack(self.open(digest, field), max_bytes)
        except archive.ArchiveError as error:
            raise BadInput(f"artifact {digest} is not a folder: {error}", field=field) from error


def _key(digest: str) -> str:
    return f"{digest[:2]}/{digest}"


class ArtifactService(ArtifactServiceServicer):
    def __init__(self, store: ArtifactStore, grants: Grants) -> None:
        self._store, self._grants = store, grants

    async def UploadArtifact(
        self, request_iterator: AsyncIterator[pb.UploadArtifactRequest], context: Context
    ) -> pb.Artifact:
        spool = self._store.spool()
        chunks = _within_limit(request_iterator)
        try:
            async for chunk in chunks:
                await spool.awrite(chunk)
        except ProctorError:
            async for _ in chunks:  # gRPC may hide the cause from a client that is still writing
                pass
            raise
        digest = await asyncio.to_thread(self._store.put, spool.entry())
        await self._grants.add(digest)
        return pb.Artifact(digest=digest, size_bytes=spool.size)

    async def DownloadArtifact(
        self, request: pb.DownloadArtifactRequest, context: Context
    ) -> AsyncIterator[pb.DownloadArtifactResponse]:
        await self._grants.check(request, "digest")
        found = await asyncio.to_thread(self._store.open, request.digest)
        async for chunk in in_thread(found.chunks()):
            yield pb.DownloadArtifactResponse(chunk=chunk)


async def _within_limit(requests: AsyncIterator[pb.UploadArtifactRequest]) -> AsyncIterator[bytes]:
    size = 0
    async for request in requests:
        if (size := size + len(chunk := request.chunk)) > archive.MAX_ARCHIVE_BYTES:
            limit = archive.MAX_ARCHIVE_BYTES >> 20
            raise BadInput(f"an artifact can be at most {limit:,} MiB", field="chunk")
        yield chunk
