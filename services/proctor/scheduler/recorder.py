"""Group commit: all that arrives while one transaction is being written shares the next."""

import asyncio
from dataclasses import dataclass, field

from proctor.scheduler.store import Lease, Record, Store
from proctor.tasks import uninterrupted


@dataclass
class _Batch:
    record: Record = field(default_factory=Record)
    error: BaseException | None = None


class Recorder:
    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self._open = _Batch()
        self._writing = asyncio.Lock()

    async def write(self, record: Record) -> None:
        """Returns once it is on disk."""
        batch = self._open
        batch.record.add(record)
        async with self._writing:
            if batch is self._open:
                self._open = _Batch()
                try:
                    await uninterrupted(self._store.record(self._lease, batch.record))
                except Exception as error:
                    batch.error = error
        if batch.error:
            raise batch.error
