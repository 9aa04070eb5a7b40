import asyncio
import contextlib

import pytest
from alembic.script import ScriptDirectory

from proctor.errors import BadInput, NotFound
from proctor.scheduler.storage import tables
from proctor.scheduler.storage.cache import Cache
from proctor.scheduler.storage.database import MIGRATIONS
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import LeaseLost, Record
from proctor.settings import Settings
from proctor.v1.cache_pb2 import PutVerdictRequest
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, RUN_STATE_RUNNING, Run, RunEvent, RunSpec
from proctor.v1.trial_pb2 import Attempt, Trial


@pytest.fixture
async def database(tmp_path, new_storage):
    with contextlib.closing(
        await open_database(Settings(home=tmp_path, **new_storage()))
    ) as opened:
        yield opened


@pytest.fixture
def store(database):
    return Store(database, lease_seconds=600)


async def create(store, run_id):
    return (await store.create(Run(id=run_id, state=RUN_STATE_RUNNING), RunSpec(), "", ""))[1]


def test_the_tables_are_of_the_newest_migration():
    assert ScriptDirectory(MIGRATIONS).get_heads() == [tables.REVISION]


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
    with pytest.raises(Exception, match=r"(?i)unique"):
        await store.record(lease, Record([RunEvent()], {"s": Attempt(number=2)}))
    assert Attempt.FromString(await store.step("a", "s")).number == 1
    assert (await store.log("a", 0)).last_sequence == 2


async def test_finds_runs_by_prefix_and_latest(store):
    for run_id in ("ab2", "ab1"):
        await create(store, run_id)
    assert (await store.find("latest")).id == "ab1"
    assert (await store.find("AB2")).id == "ab2"
    with pytest.raises(BadInput, match="fits several"):
        await store.find("ab")
    for pattern in ("%", "a_1", "' OR 1=1 --", "ab\0"):
        with pytest.raises(NotFound):
            await store.find(pattern)


async def test_replicas_that_race_agree(database, store):
    request = RunSpec(), "one-request", "digest"
    made = await asyncio.gather(*(store.create(Run(id=f"r{n}"), *request) for n in range(8)))
    (lease,) = [lease for _, lease in made if lease]
    assert {run.id for run, _ in made} == {lease.run_id}

    await asyncio.gather(*(store.record(lease, Record([RunEvent()])) for _ in range(30)))
    assert [event.sequence for event in (await store.log(lease.run_id, 1)).events] == [
        *range(2, 32)
    ]

    await store.renew(lease, seconds=0)
    claims = await asyncio.gather(*(store.claim() for _ in range(8)))
    assert [lease.epoch for claimed in claims for lease in claimed] == [2]

    puts = [PutVerdictRequest(key="k", verdict={"reason": str(n)}) for n in range(8)]
    kept = await asyncio.gather(*(Cache(database).PutVerdict(put, None) for put in puts))
    assert len({verdict.reason for verdict in kept}) == 1


@pytest.mark.parametrize("key", ["a\0b", "x" * 3000])
async def test_a_key_that_cannot_be_indexed_is_bad_input(database, store, key):
    with pytest.raises(BadInput, match="request_id"):
        await store.create(Run(id="a"), RunSpec(), key, "")
    with pytest.raises(BadInput, match="key"):
        await Cache(database).PutVerdict(PutVerdictRequest(key=key), None)


async def test_a_server_without_isolation_takes_over_no_run_that_had_it(database, store):
    unsafe = Store(database, lease_seconds=600, isolated=False)
    for run_id, owner in ("safe", store), ("unsafe", unsafe):
        await owner.renew(await create(owner, run_id), seconds=-1)
    assert [lease.run_id for lease in await unsafe.claim()] == ["unsafe"]


async def test_only_takeovers_that_bring_no_result_add_up(store):
    lease = await create(store, "a")
    for expected in (1, 2):
        await store.renew(lease, seconds=-1)
        (lease,) = await store.claim()
        assert lease.idle_takeovers == expected
        await store.record(lease, Record([RunEvent()]))
    await store.record(lease, Record(steps={"s": Attempt()}))
    await store.renew(lease, seconds=-1)
    assert (await store.claim())[0].idle_takeovers == 1
