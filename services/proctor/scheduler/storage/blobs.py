"""Where artifacts are kept: in a folder, or in S3-compatible storage. Both use the same keys."""

import contextlib
import datetime
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from proctor.display import one_line
from proctor.errors import BadInput, NotReady, ProctorError, Unavailable
from proctor.scheduler.storage.faults import Describe, in_full
from proctor.scratch import DISK_FULL, Spool, remove_partial_files, write_durably
from proctor_supervisor.contents import CHUNK_BYTES, Entry, opened

_PART_BYTES = 8 << 20


class Blobs(Protocol):
    when_full: type[ProctorError]  # what a full disk raises

    def read(self, key: str) -> Entry | None: ...

    def write(self, key: str, data: Entry) -> None:
        """Writes durably and atomically, because a recorded step will refer to the blob."""

    def keys(self, prefix: str) -> list[str]: ...

    def remove(self, key: str, written_until: float) -> int | None:
        """Deletes a blob and returns its size, or None if it is missing or written later."""


class Folder:
    def __init__(
        self, root: Path, when_full: type[ProctorError], describe: Describe = in_full
    ) -> None:
        self._root, self.when_full, self._describe = root, when_full, describe
        remove_partial_files(root)

    def read(self, key: str) -> Entry | None:
        try:
            return opened(os.open(self._root / key, os.O_RDONLY))
        except FileNotFoundError:
            return None

    def write(self, key: str, data: Entry) -> None:
        try:
            if self.read(key) != data:
                write_durably(self._root / key, data, staging=self._root)
            else:
                (self._root / key).touch()
        except OSError as error:
            kind = self.when_full if error.errno in DISK_FULL else NotReady
            details = f"{self._root}: {error.strerror}"
            raise kind(self._describe("cannot store an artifact", details)) from error

    def keys(self, prefix: str) -> list[str]:
        return [str(path.relative_to(self._root)) for path in self._root.glob(f"{prefix or '*/'}*")]

    def remove(self, key: str, written_until: float) -> int | None:
        with contextlib.suppress(FileNotFoundError):
            if (status := (self._root / key).stat()).st_mtime <= written_until:
                (self._root / key).unlink()
                return status.st_size
        return None


class Bucket:
    """The endpoint, region and credentials come from the usual AWS_* variables."""

    when_full: type[ProctorError] = Unavailable

    def __init__(self, url: str, describe: Describe = in_full) -> None:
        from obstore.store import S3Store

        if not (found := re.fullmatch(r"s3://([\w.-]+)/?(.*?)/?", url)):
            raise BadInput("PROCTOR_ARTIFACTS_URL must look like s3://BUCKET or s3://BUCKET/PREFIX")
        self._url, self._describe = url, describe
        endpoint = os.getenv("AWS_ENDPOINT_URL") or os.getenv("AWS_ENDPOINT", "")
        with self._failures():
            self._store = S3Store(
                found[1],
                prefix=found[2] or None,
                client_options={
                    "allow_http": endpoint.startswith("http://"),
                    "read_timeout": "300s",
                    "timeout": "1800s",  # enough for the largest artifact at 1.2 MB a second
                },
                # Retries are few, because callers retry during an outage and report it.
                retry_config={"max_retries": 2, "retry_timeout": datetime.timedelta(seconds=10)},
            )
        self.write("writable", Entry())  # fail now on a wrong bucket or key, not during a run

    def read(self, key: str) -> Entry | None:
        with self._failures():
            try:
                chunks = map(bytes, self._store.get(key).stream(CHUNK_BYTES))
                return Spool(self.when_full).extend(chunks).entry()
            except FileNotFoundError as error:
                if "NoSuchBucket" in str(error):
                    raise
                return None

    def write(self, key: str, data: Entry) -> None:
        with self._failures():
            if data.size <= _PART_BYTES:
                self._store.put(key, data.data, use_multipart=False)
            else:
                self._store.put(key, data.chunks(), chunk_size=_PART_BYTES, max_concurrency=2)

    def keys(self, prefix: str) -> list[str]:
        with self._failures():
            return [each["path"] for page in self._store.list(prefix or None) for each in page]

    def remove(self, key: str, written_until: float) -> int | None:
        with self._failures(), contextlib.suppress(FileNotFoundError):
            if (status := self._store.head(key))["last_modified"].timestamp() <= written_until:
                self._store.delete(key)
                return status["size"]
        return None

    @contextlib.contextmanager
    def _failures(self) -> Iterator[None]:
        from obstore import exceptions

        try:
            yield
        except (exceptions.BaseError, OSError) as error:
            details = str(error).partition("Debug source:")[0]
            s3_message = re.search(r"<Message>(.*?)</Message>", details, re.S)
            kind = Unavailable if isinstance(error, exceptions.GenericError) else NotReady
            cause = one_line(s3_message[1] if s3_message else details)
            raise kind(
                self._describe("cannot use the artifacts", f"{self._url}: {cause}")
            ) from error
