"""Opens and migrates the database, and runs its transactions off the event loop."""

import asyncio
import contextlib
import re
import sqlite3
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import sqlalchemy as sa
import structlog

from proctor.display import one_line
from proctor.errors import BadInput, NoSpace, NotReady, Unavailable
from proctor.scheduler.storage.dialects import Dialect, Now
from proctor.scheduler.storage.faults import Describe, in_full
from proctor.scheduler.storage.tables import REVISION, identity, metadata

T = TypeVar("T")
MIGRATIONS = Path(__file__).with_name("migrations")
NOW = Now()
_MAX_KEY_LENGTH = 256
_SHRINK_PAUSE_SECONDS = 0.1  # a process that is waiting for the write lock tries this often
_VERSION = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


class Database:
    def __init__(self, dialect: Dialect, describe: Describe = in_full) -> None:
        self.name, self._dialect, self._describe = dialect.name, dialect, describe
        self._threads = ThreadPoolExecutor(dialect.threads, thread_name_prefix="store")
        try:
            with dialect.startup_transaction() as connection:
                self._migrate(connection)
                if not (found := connection.scalar(identity.select())):
                    connection.execute(identity.insert().values(id=(found := uuid.uuid4().hex)))
                self.id: str = found
        except sa.exc.DBAPIError as error:
            kind = Unavailable if dialect.is_transient(error) else NotReady
            raise kind(f"cannot open the store {self.name}: {_cause(error)}") from error

    async def read(self, work: Callable[[sa.Connection], T]) -> T:
        return await self._transact(self._dialect.reader, work)

    async def write(self, work: Callable[[sa.Connection], T]) -> T:
        # If another replica has just inserted the same key, the second try finds that row.
        with contextlib.suppress(sa.exc.IntegrityError):
            return await self._transact(self._dialect.writer, work)
        return await self._transact(self._dialect.writer, work)

    async def shrink(self) -> None:
        """Gives the room of deleted rows back to the disk. If that fails, the next call goes on."""
        loop = asyncio.get_running_loop()
        try:
            while await loop.run_in_executor(self._threads, self._dialect.shrink):  # noqa: ASYNC110
                await asyncio.sleep(_SHRINK_PAUSE_SECONDS)
        except sqlite3.Error as error:
            structlog.get_logger().warning("cannot shrink the store", cause=str(error))

    def close(self) -> None:
        self._threads.shutdown()
        self._dialect.reader.dispose()

    async def _transact(self, engine: sa.Engine, work: Callable[[sa.Connection], T]) -> T:
        def transaction() -> T:
            try:
                with engine.begin() as connection:
                    return work(connection)
            except sa.exc.DBAPIError as error:
                if re.search("disk is full|No space left", str(error.orig)):
                    raise NoSpace(self._describe("the store's disk is full", self.name)) from error
                # A failover shows as an InternalError: the old primary has become read-only.
                if isinstance(error, sa.exc.OperationalError | sa.exc.InternalError):
                    details = f"{self.name}: {_cause(error)}"
                    raise Unavailable(self._describe("the store failed", details)) from error
                raise

        return await asyncio.get_running_loop().run_in_executor(self._threads, transaction)

    def _migrate(self, connection: sa.Connection) -> None:
        found = None
        if sa.inspect(connection).has_table(_VERSION.name):
            found = connection.scalar(_VERSION.select())
        if found == REVISION:
            return
        if found and found > REVISION:
            raise NotReady(f"the store {self.name} is from a newer Proctor; upgrade this one")
        if not found:
            metadata.create_all(connection)
            _VERSION.create(connection, checkfirst=True)
            connection.execute(_VERSION.insert().values(version_num=REVISION))
            return

        from alembic import command, config  # slow to import, and seldom needed

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(settings, "head")


def add_dollars(connection: sa.Connection, table: sa.Table, usd: float, **key: str) -> None:
    """Adds to the column `usd` of the row with this key."""
    change = table.update().filter_by(**key).values(usd=table.c.usd + usd)
    if not connection.execute(change).rowcount:
        connection.execute(table.insert().values(usd=usd, **key))


def check_key(text: str, field: str) -> None:
    """PostgreSQL can index neither a NUL nor a long text."""
    if "\0" in text or len(text) > _MAX_KEY_LENGTH:
        raise BadInput(
            f"{field} must have at most {_MAX_KEY_LENGTH} characters, and no NUL", field=field
        )


def _cause(error: sa.exc.DBAPIError) -> str:
    return one_line(str(error.orig).partition("\n")[0])
