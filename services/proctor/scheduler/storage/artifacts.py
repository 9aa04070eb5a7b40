"""Artifacts, addressed by their SHA-256, and ArtifactService."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator

from proctor.display import one_line
from proctor.errors import BadInput, DataLoss, NotFound
from proctor.rpc.server import Context
from proctor.scheduler.storage.blobs import Blobs
from proctor.scheduler.storage.grants import Grants
from proctor.v1 import artifact_pb2 as pb
from proctor.v1.artifact_pb2_grpc import ArtifactServiceServicer
from proctor_supervisor import archive


class ArtifactStore:
    def __init__(self, blobs: Blobs) -> None:
        self._blobs = blobs

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        self._blobs.write(_key(digest), data)
        return digest

    def get(self, digest: str, field: str = "digest") -> bytes:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise BadInput(f"'{one_line(digest)}' is not a SHA-256 in lowercase hex", field=field)
        if (data := self._blobs.read(_key(digest))) is None:
            raise NotFound(f"there is no artifact {digest}", field=field)
        if hashlib.sha256(data).hexdigest() != digest:
            raise DataLoss(f"artifact {digest} is damaged")
        return data

    def register_store(self, store_id: str) -> None:
        self._blobs.write(f"stores/{store_id}", b"")

    def stores(self) -> list[str]:
        """Returns the marker key of each store that keeps its artifacts here."""
        return self._blobs.keys("stores/")

    def digests(self) -> list[str]:
        names = (key.rpartition("/")[2] for key in self._blobs.keys(""))
        return [name for name in names if re.fullmatch("[0-9a-f]{64}", name)]

    def remove(self, digest: str, written_until: float) -> int | None:
        """Deletes an artifact and returns its size, or None if it is missing or written later."""
        return self._blobs.remove(_key(digest), written_until)

    def get_files(self, digest: str, field: str) -> archive.Files:
        try:
            return archive.unpack(self.get(digest, field))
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
        data = bytearray()
        async for request in request_iterator:
            data += request.chunk
            if len(data) > archive.MAX_ARCHIVE_BYTES:
                limit = archive.MAX_ARCHIVE_BYTES >> 20
                raise BadInput(f"an artifact can be at most {limit} MiB", field="chunk")
        digest = await asyncio.to_thread(self._store.put, bytes(data))
        await self._grants.add(digest)
        return pb.Artifact(digest=digest, size_bytes=len(data))

    async def DownloadArtifact(
        self, request: pb.DownloadArtifactRequest, context: Context
    ) -> AsyncIterator[pb.DownloadArtifactResponse]:
        await self._grants.check(request, "digest")
        for chunk in archive.chunks(await asyncio.to_thread(self._store.get, request.digest)):
            yield pb.DownloadArtifactResponse(chunk=chunk)
