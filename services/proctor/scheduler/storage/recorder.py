"""Group commit: all that arrives while one transaction is being written shares the next."""

import asyncio

from proctor.errors import NoSpace, Unavailable
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Lease, Record
from proctor.tasks import uninterrupted


class NotRecorded(Exception):
    """No step may take this for its own fault. The run's next owner will see what was stored."""


class Recorder:
    def __init__(self, store: Store, lease: Lease) -> None:
        self._store, self._lease = store, lease
        self._open = Record()
        self._waiting: list[asyncio.Future[None]] = []
        self._writing: asyncio.Task[None] | None = None

    async def write(self, record: Record) -> None:
        """Returns once it is on disk. It gets there even if the caller is cancelled."""
        self._open.add(record)
        self._waiting.append(stored := asyncio.get_running_loop().create_future())
        self._writing = self._writing or asyncio.create_task(self._write_all())
        await stored

    async def aclose(self) -> None:
        if self._writing:
            await uninterrupted(asyncio.wait([self._writing]))

    async def _write_all(self) -> None:
        while waiting := self._waiting:
            fault: Exception | None = None
            record, self._open, self._waiting = self._open, Record(), []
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
