import contextlib
import sqlite3

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from proctor.errors import BadInput, DataLoss, NotFound, NotReady
from proctor.scheduler import tables
from proctor.scheduler.artifacts import ArtifactFolder
from proctor.scheduler.database import MIGRATIONS, Database
from proctor.scheduler.store import LeaseLost, Record, Store
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, RUN_STATE_RUNNING, Run, RunEvent, RunSpec
from proctor.v1.trial_pb2 import Attempt, Trial


@pytest.fixture
def database(tmp_path):
    with contextlib.closing(Database(tmp_path / "proctor.db")) as opened:
        yield opened


@pytest.fixture
def store(database):
    return Store(database, lease_seconds=600)


async def create(store, run_id):
    return (await store.create(Run(id=run_id, state=RUN_STATE_RUNNING), RunSpec(), "", ""))[1]


async def test_the_migrations_give_the_tables(database):
    assert ScriptDirectory(MIGRATIONS).get_heads() == [tables.REVISION]
    drift = await database.read(
        lambda connection: compare_metadata(MigrationContext.configure(connection), tables.metadata)
    )
    assert drift == []


async def test_a_takeover_fences_the_old_owner_out(store):
    old = await create(store, "a")
    assert await store.claim() == []
    await store.renew(old, seconds=-1)
    assert (await store.find("a")).interrupted
    (new,) = await store.claim()
    for write in (
        store.record(old, Record([RunEvent()], {"s": Attempt()}, [Trial(number=1)])),
        store.renew(old, 600),
        store.end(old, RUN_STATE_COMPLETED),
    ):
        with pytest.raises(LeaseLost):
            await write
    assert await store.step("a", "s") is None
    await store.end(new, RUN_STATE_COMPLETED)
    assert [event.sequence for event in (await store.log("a", 0)).events] == [1, 2]


async def test_a_step_and_its_event_are_stored_together_or_not_at_all(store):
    lease = await create(store, "a")
    await store.record(lease, Record([RunEvent()], {"s": Attempt(number=1)}))
    with pytest.raises(Exception, match="UNIQUE"):
        await store.record(lease, Record([RunEvent()], {"s": Attempt(number=2)}))
    assert Attempt.FromString(await store.step("a", "s")).number == 1
    assert (await store.log("a", 0)).last_sequence == 2


async def test_finds_runs_by_prefix_and_latest(store):
    for run_id in ("ab2", "ab1"):
        await create(store, run_id)
    assert (await store.find("latest")).id == "ab1"
    with pytest.raises(BadInput, match="fits several"):
        await store.find("ab")
    for pattern in ("%", "a_1", "' OR 1=1 --"):
        with pytest.raises(NotFound):
            await store.find(pattern)


def test_a_newer_store_is_refused_untouched(tmp_path):
    path = tmp_path / "proctor.db"
    Database(path).close()
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    before = path.read_bytes()
    with pytest.raises(NotReady, match="newer Proctor"):
        Database(path)
    assert path.read_bytes() == before


def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "proctor.db").write_text("not a database" * 100)
    with pytest.raises(NotReady, match=r"proctor\.db: file is not a database"):
        Database(tmp_path / "proctor.db")


def test_a_damaged_artifact_is_noticed_and_an_upload_mends_it(tmp_path):
    folder = ArtifactFolder(tmp_path)
    digest = folder.put(b"data")
    next(tmp_path.glob(f"*/{digest}")).write_bytes(b"rot")
    with pytest.raises(DataLoss):
        folder.get(digest)
    assert folder.get(folder.put(b"data")) == b"data"


async def test_a_server_without_isolation_takes_over_no_run_that_had_it(database, store):
    unsafe = Store(database, lease_seconds=600, isolated=False)
    for run_id, owner in ("safe", store), ("unsafe", unsafe):
        await owner.renew(await create(owner, run_id), seconds=-1)
    assert [lease.run_id for lease in await unsafe.claim()] == ["unsafe"]
