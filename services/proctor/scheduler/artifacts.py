"""Artifacts in a folder, and ArtifactService."""

import asyncio
import hashlib
import os
import re
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from proctor.display import one_line
from proctor.errors import BadInput, DataLoss, NotFound, NotReady
from proctor.rpc.server import Context
from proctor.v1 import artifact_pb2 as pb
from proctor.v1.artifact_pb2_grpc import ArtifactServiceServicer
from proctor_supervisor import archive


class ArtifactFolder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        path = self._path(digest)
        try:
            if not path.exists() or path.read_bytes() != data:
                _write_durably(path, data)
        except OSError as error:
            raise NotReady(f"cannot store an artifact in {self._root}: {error.strerror}") from error
        return digest

    def get(self, digest: str, field: str = "digest") -> bytes:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise BadInput(f"'{one_line(digest)}' is not a SHA-256 in lowercase hex", field=field)
        try:
            data = self._path(digest).read_bytes()
        except FileNotFoundError:
            raise NotFound(f"there is no artifact {digest}", field=field) from None
        if hashlib.sha256(data).hexdigest() != digest:
            raise DataLoss(f"artifact {digest} is damaged")
        return data

    def get_files(self, digest: str, field: str) -> archive.Files:
        try:
            return archive.unpack(self.get(digest, field))
        except archive.ArchiveError as error:
            raise BadInput(f"artifact {digest} is not a folder: {error}", field=field) from error

    def _path(self, digest: str) -> Path:
        return self._root / digest[:2] / digest


def _write_durably(path: Path, data: bytes) -> None:
    """A recorded step refers to it, so it must be on disk first, and never there in part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix="partial-")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class ArtifactService(ArtifactServiceServicer):
    def __init__(self, folder: ArtifactFolder) -> None:
        self._folder = folder

    async def UploadArtifact(
        self, request_iterator: AsyncIterator[pb.UploadArtifactRequest], context: Context
    ) -> pb.Artifact:
        data = bytearray()
        async for request in request_iterator:
            data += request.chunk
            if len(data) > archive.MAX_ARCHIVE_BYTES:
                limit = archive.MAX_ARCHIVE_BYTES >> 20
                raise BadInput(f"an artifact can be at most {limit} MiB", field="chunk")
        digest = await asyncio.to_thread(self._folder.put, bytes(data))
        return pb.Artifact(digest=digest, size_bytes=len(data))

    async def DownloadArtifact(
        self, request: pb.DownloadArtifactRequest, context: Context
    ) -> AsyncIterator[pb.DownloadArtifactResponse]:
        for chunk in archive.chunks(await asyncio.to_thread(self._folder.get, request.digest)):
            yield pb.DownloadArtifactResponse(chunk=chunk)
