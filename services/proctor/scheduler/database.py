"""Opens and migrates the database, and runs its transactions off the event loop."""

import asyncio
import fcntl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from proctor.errors import NotReady, Unavailable
from proctor.scheduler.tables import REVISION

T = TypeVar("T")
MIGRATIONS = Path(__file__).with_name("migrations")


class Database:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="store")
        url = sa.URL.create("sqlite", database=str(path))
        self._engine = sa.create_engine(url, connect_args={"timeout": 60})
        sa.event.listen(self._engine, "connect", _configure)
        sa.event.listen(self._engine, "begin", _begin)
        self._writer = self._engine.execution_options(writes=True)
        try:
            # SQLite does not wait for a lock to switch to WAL, so newcomers take turns.
            with path.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                with self._writer.begin() as connection:
                    self._migrate(connection)
        except sa.exc.DatabaseError as error:
            raise NotReady(f"cannot open the store {path}: {error.orig}") from error

    async def read(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._transact(self._engine, work)

    async def write(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._transact(self._writer, work)

    def close(self) -> None:
        self._thread.shutdown()
        self._engine.dispose()

    async def _transact(self, engine: sa.Engine, work: Callable[[sa.Connection], T]) -> T:
        def transaction() -> T:
            try:
                with engine.begin() as connection:
                    return work(connection)
            except sa.exc.OperationalError as error:
                raise Unavailable(f"the store {self._path} failed: {error.orig}") from error

        return await asyncio.get_running_loop().run_in_executor(self._thread, transaction)

    def _migrate(self, connection: sa.Connection) -> None:
        found = None
        if sa.inspect(connection).has_table("alembic_version"):
            found = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        if found == REVISION:
            return
        if found and found > REVISION:
            raise NotReady(f"the store {self._path} is from a newer Proctor; upgrade this one")
        from alembic import command, config  # slow to import, and seldom needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


def _configure(connection: Any, _: object) -> None:
    connection.isolation_level = None  # `_begin` starts transactions, DDL included
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: sa.Connection) -> None:
    # A writer takes its lock up front, where it can still wait for another process.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
