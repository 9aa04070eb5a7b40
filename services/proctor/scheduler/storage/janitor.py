"""Deletes runs, on request or by their age, and frees the artifacts that nothing refers to."""

import asyncio
import contextlib
import re
import time
from collections.abc import Collection

import sqlalchemy as sa
import structlog

from proctor.errors import NotReady, ProctorError
from proctor.rpc.access import caller
from proctor.scheduler.runs import specs
from proctor.scheduler.storage import grants, run_index, tables
from proctor.scheduler.storage.artifacts import ArtifactStore
from proctor.scheduler.storage.database import Database
from proctor.scheduler.storage.store import Store
from proctor.settings import Settings, report_path
from proctor.tasks import TaskSet
from proctor.v1.run_pb2 import RUN_STATE_RUNNING, Run
from proctor.v1.scheduler_pb2 import DeleteRunResponse

# Matches a digest as protobuf encodes it: the length 64, then the text. Searching the raw bytes
# means that no field can be overlooked.
_DIGEST = re.compile(rb"\x40([0-9a-f]{64})")
_MESSAGES = (
    (tables.runs.c.id, tables.runs.c.spec),
    (tables.steps.c.run_id, tables.steps.c.result),
    (tables.trials.c.run_id, tables.trials.c.trial),
)
_DAY = 86_400
_CLOCK_SLACK_SECONDS = 60

log = structlog.get_logger()


class Janitor:
    def __init__(
        self, settings: Settings, store: Store, database: Database, artifacts: ArtifactStore
    ) -> None:
        self._settings, self._store = settings, store
        self._database, self._artifacts = database, artifacts
        self._tasks = TaskSet()

    async def start(self) -> None:
        async def hourly() -> None:
            while True:
                try:
                    await self._expire()
                except ProctorError as error:
                    log.warning("cannot delete old runs", cause=str(error))
                await asyncio.sleep(3600)

        await asyncio.to_thread(self._artifacts.register_store, self._database.id)
        if self._settings.retention_days and self._settings.embedded:
            await self._expire()
        elif self._settings.retention_days:
            self._tasks.start(hourly())

    async def delete(self, run: Run) -> DeleteRunResponse:
        if run.state == RUN_STATE_RUNNING:
            raise NotReady(f"run {run.id} has not ended; `proctor cancel {run.id}` ends it")
        own = await self._remove(run)
        holders, among = await self._database.read(grants.holders), None
        if project := caller.get().project:
            among = own | {digest for digest, projects in holders.items() if project in projects}
        # Another project may have uploaded the same file, for a run that it is about to create.
        own -= {digest for digest, projects in holders.items() if projects - {run.project}}
        sizes = await self._free(own, run.end_time.ToMicroseconds() / 1e6, among)
        await self._database.shrink()
        return DeleteRunResponse(run_id=run.id, freed_artifacts=len(sizes), freed_bytes=sum(sizes))

    async def aclose(self) -> None:
        await self._tasks.aclose()

    async def _expire(self) -> None:
        oldest, own = time.time() - self._settings.retention_days * _DAY, set()
        for _, run in await self._store.newest(None):
            if run.state != RUN_STATE_RUNNING and run.end_time.ToMicroseconds() / 1e6 < oldest:
                own |= await self._remove(run)
        if own or not self._settings.embedded:
            await self._free(own, oldest)
        if own:
            await self._database.shrink()

    async def _remove(self, run: Run) -> set[str]:
        """Deletes a run, and returns the digests of its artifacts."""

        def work(connection: sa.Connection) -> None:
            origin = connection.scalar(sa.select(run_index.origin_of(run.id)))
            for table in tables.metadata.sorted_tables:
                if "run_id" in table.c:
                    connection.execute(table.delete().filter_by(run_id=run.id))
            connection.execute(tables.runs.delete().filter_by(id=run.id))
            is_shared = sa.exists().where(tables.run_index.c.origin == origin)
            connection.execute(tables.reviews.delete().filter_by(origin=origin).where(~is_shared))

        own = await self._referenced_by(run)
        with contextlib.suppress(ProctorError):  # a damaged run can be deleted too
            own |= await asyncio.to_thread(specs.derived_artifacts, run.spec, self._artifacts)
        await run_index.catch_up(self._database)
        await self._database.write(work)
        with contextlib.suppress(OSError):
            report_path(self._settings.home, run.id).unlink()
        log.info("run deleted", run=run.id)
        return own

    async def _free(
        self, own: Collection[str], own_until: float, among: set[str] | None = None
    ) -> list[int]:
        """Deletes the artifacts (of `among`) that no run refers to, and returns their sizes.

        A newly written artifact may be in use before anything refers to it. So an artifact is kept
        if it was written after an unfinished run began. One of a deleted run (`own`) is also kept
        if it was written after `own_until`, and any other if it was written in the last day.
        """
        marks = await asyncio.to_thread(self._artifacts.stores)
        if others := [mark for mark in marks if not mark.endswith(self._database.id)]:
            log.warning("no artifact is freed: another store shares this location", marks=others)
            return []
        unused = set(await asyncio.to_thread(self._artifacts.digests))
        if among is not None:
            unused &= among
        in_use_since = time.time()
        for _, run in await self._store.newest(None):
            unused -= await self._referenced_by(run)
            if run.state == RUN_STATE_RUNNING:
                in_use_since = min(in_use_since, run.create_time.seconds - _CLOCK_SLACK_SECONDS)

        def free() -> dict[str, int]:
            limits = {each: own_until if each in own else time.time() - _DAY for each in unused}
            sizes = {d: self._artifacts.remove(d, min(t, in_use_since)) for d, t in limits.items()}
            return {digest: size for digest, size in sizes.items() if size is not None}

        if freed := await asyncio.to_thread(free):
            forget = tables.grants.delete().filter_by(digest=sa.bindparam("freed"))
            rows = [{"freed": digest} for digest in freed]
            await self._database.write(lambda connection: connection.execute(forget, rows))
        return list(freed.values())

    async def _referenced_by(self, run: Run) -> set[str]:
        def work(connection: sa.Connection) -> set[str]:
            queries = (sa.select(data).where(owner == run.id) for owner, data in _MESSAGES)
            return {
                digest.decode()
                for query in queries
                for message in connection.scalars(query.execution_options(yield_per=100))
                for digest in _DIGEST.findall(message)
            }

        return await self._database.read(work)
