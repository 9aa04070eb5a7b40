"""Deleting a run gives its room in the SQLite file back."""

import contextlib
import sqlite3
import subprocess

import pytest

from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Record
from proctor.settings import Settings
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, RUN_STATE_RUNNING, Run, RunSpec
from proctor.v1.trial_pb2 import Trial
from tests.compatibility.make_samples import SAMPLES
from tests.support.services import embedded

MIB = 1 << 20


@pytest.fixture
def released(tmp_path):
    subprocess.check_call(["tar", "-xf", SAMPLES / "0002-sqlite.tar.xz"], cwd=tmp_path)


@pytest.fixture
async def store(tmp_path):
    """It stays open, as a server's does, so SQLite does not remove the WAL by itself."""
    with contextlib.closing(await open_database(Settings(home=tmp_path))) as database:
        yield Store(database, lease_seconds=600)


async def add_run(store, run_id, mib, ended=True):
    _, lease = await store.create(Run(id=run_id, state=RUN_STATE_RUNNING), RunSpec(), "", "")
    trials = [Trial(number=n + 1, answer=run_id[0] * (MIB // 16)) for n in range(mib * 16)]
    await store.record(lease, Record(trials=trials))
    if ended:
        await store.end(lease, RUN_STATE_COMPLETED)
    return lease


async def delete(home, run_id):
    """Returns the size of the store afterwards, in whole MiB."""
    async with embedded(home, ["scheduler"]) as services:
        await services.client.delete_run(run_id)
    return sum(path.stat().st_size for path in home.glob("proctor.db*")) // MIB


def connect(home):
    return contextlib.closing(sqlite3.connect(home / "proctor.db", isolation_level=None))


def rewrites(home):
    """VACUUM raises this number, and an incremental vacuum does not."""
    with connect(home) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        return connection.execute("PRAGMA schema_version").fetchone()[0]


async def test_a_new_store_shrinks_without_being_rewritten(tmp_path, store):
    await add_run(store, "large", 20)
    await add_run(store, "small", 1)
    await add_run(store, "kept", 2, ended=False)
    before, kept = rewrites(tmp_path), await store.trials("kept", 100)
    assert await delete(tmp_path, "small") == 22
    assert await delete(tmp_path, "large") == 2
    assert (rewrites(tmp_path), await store.trials("kept", 100)) == (before, kept)


async def test_a_released_store_is_rewritten_once(tmp_path, released, store):
    stored = await store.newest(None)
    await add_run(store, "one", 3)
    await add_run(store, "two", 3)
    before = rewrites(tmp_path)
    assert [await delete(tmp_path, "one"), await delete(tmp_path, "two")] == [3, 0]
    assert (rewrites(tmp_path), await store.newest(None)) == (before + 1, stored)


async def test_a_large_released_store_is_rewritten_only_when_idle_and_worth_it(
    tmp_path, released, store, monkeypatch
):
    monkeypatch.setattr("proctor.scheduler.storage.vacuum._QUICK_BYTES", MIB)
    for run_id, mib in ("kept", 6), ("small", 1), ("large", 4), ("empty", 0):
        await add_run(store, run_id, mib)
    before = rewrites(tmp_path)
    assert await delete(tmp_path, "small") == 11
    going = await add_run(store, "going", 0, ended=False)
    assert (await delete(tmp_path, "large"), rewrites(tmp_path)) == (11, before)
    await store.end(going, RUN_STATE_COMPLETED)
    assert await delete(tmp_path, "empty") == 6


async def test_a_reader_keeps_its_snapshot_and_only_delays_the_shrinking(tmp_path, store):
    await add_run(store, "large", 4)
    await add_run(store, "empty", 0)
    total = "SELECT sum(length(trial)) FROM trials"
    with connect(tmp_path) as reader:
        reader.execute("BEGIN")
        seen = reader.execute(total).fetchall()
        assert await delete(tmp_path, "large") >= 4
        assert reader.execute(total).fetchall() == seen
    assert await delete(tmp_path, "empty") == 0
