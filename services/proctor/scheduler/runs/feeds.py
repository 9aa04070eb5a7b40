"""Streams runs' event logs. Watchers that have caught up share each read of the store."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from proctor.errors import OutOfRange
from proctor.scheduler.storage.store import LogPage, Store
from proctor.v1.run_pb2 import RUN_STATE_RUNNING

_POLL_SECONDS = 0.25  # for events that another process records
_MIN_PAUSE_SECONDS = 0.02
_PAUSE_SECONDS_PER_WATCHER = 0.005


@dataclass
class _Feed:
    watchers: int = 0
    is_live: bool = True
    positions: set[int] = field(default_factory=set)  # of the watchers that await the next read
    reading: asyncio.Task[dict[int, LogPage]] | None = None


class Feeds:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._feeds: dict[str, _Feed] = {}

    async def pages(self, run_id: str, after: int) -> AsyncGenerator[LogPage, None]:
        """Yields pages of the log until the run ends. It does not read ahead of its caller."""
        page = await self._store.log(run_id, after)
        if not 0 <= after <= page.last_sequence:
            raise OutOfRange(f"the log goes from 1 to {page.last_sequence}", field="after_sequence")
        feed = self._feeds.setdefault(run_id, _Feed())
        feed.watchers += 1
        try:
            while True:
                feed.is_live &= page.run.state == RUN_STATE_RUNNING
                yield page
                if (after := after + len(page.events)) < page.last_sequence:
                    page = await self._store.log(run_id, after)
                elif page.run.state != RUN_STATE_RUNNING:
                    return
                else:
                    feed.positions.add(after)
                    if not feed.reading:
                        feed.reading = asyncio.create_task(self._read(run_id, feed, page))
                        # Retrieve any error here, because all the watchers may have left by then.
                        feed.reading.add_done_callback(lambda t: t.cancelled() or t.exception())
                    page = (await asyncio.shield(feed.reading))[after]
        finally:
            feed.watchers -= 1
            if not feed.watchers:
                del self._feeds[run_id]
                if feed.reading:
                    feed.reading.cancel()

    async def throttle(self, run_id: str) -> None:
        """Limits a live run's watchers, if over two, to 250 single-event messages a second."""
        if (feed := self._feeds[run_id]).is_live and feed.watchers > 2:
            await asyncio.sleep(feed.watchers / 250)

    async def _read(self, run_id: str, feed: _Feed, latest: LogPage) -> dict[int, LogPage]:
        with self._store.listening(run_id) as appended:
            pause = max(_MIN_PAUSE_SECONDS, feed.watchers * _PAUSE_SECONDS_PER_WATCHER)
            await asyncio.sleep(max(pause, min(len(latest.events) * 0.01, _POLL_SECONDS)))
            if not latest.events:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(appended.wait(), _POLL_SECONDS)
        positions, feed.positions, feed.reading = feed.positions, set(), None
        page = await self._store.log(run_id, first := min(positions))
        return {
            at: LogPage(page.events[at - first :], page.last_sequence, page.run) for at in positions
        }
