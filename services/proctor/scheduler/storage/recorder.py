"""Group commit: records that arrive during one transaction are written together in the next."""

import asyncio

from proctor.errors import NoSpace, Unavailable
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, Record
from proctor.tasks import uninterrupted


class NotRecorded(Exception):
    """The store could not write a record. The run's next owner resumes from what was stored.

    This is not a ProctorError, so that no step treats it as its own failure.
    """


class Recorder:
    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self._pending = Record()
        self._waiting: list[asyncio.Future[None]] = []
        self._writing: asyncio.Task[None] | None = None

    async def write(self, record: Record) -> None:
        """Returns once the record is stored. The write goes ahead even if the caller cancels."""
        self._pending.add(record)
        self._waiting.append(stored := asyncio.get_running_loop().create_future())
        self._writing = self._writing or asyncio.create_task(self._write_all())
        await stored

    async def aclose(self) -> None:
        if self._writing:
            await uninterrupted(asyncio.wait([self._writing]))

    async def _write_all(self) -> None:
        while waiting := self._waiting:
            fault: Exception | None = None
            record, self._pending, self._waiting = self._pending, Record(), []
            try:
                await self._store.record(self._lease, record)
            except (Unavailable, NoSpace) as error:
                fault = NotRecorded(str(error))
            except Exception as error:
                fault = error
            for stored in waiting:
                if not stored.done():
                    stored.set_exception(fault) if fault else stored.set_result(None)
        self._writing = None
