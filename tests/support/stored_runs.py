"""Puts runs straight into a store, which takes a fraction of the time of running them."""

import contextlib
import copy
import secrets

from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.writes import Record
from proctor.settings import Settings
from proctor.stats.sequences import batches
from proctor.v1.run_pb2 import RUN_STATE_COMPLETED, RUN_STATE_RUNNING


@contextlib.asynccontextmanager
async def open_store(home, database_url=""):
    settings = Settings(home=home, database_url=database_url)
    with contextlib.closing(await open_database(settings)) as database:
        yield Store(database, lease_seconds=600)


async def begin_copy(store, original):
    """Returns the lease of a new run like `original`, which has no trials yet."""
    run = copy.copy(original)
    run.id, run.state = secrets.token_hex(6), RUN_STATE_RUNNING
    run.create_time.GetCurrentTime()
    run.ClearField("end_time")
    return (await store.create(run, run.spec, "", ""))[1]


async def store_copy(store, original, trials):
    """Stores a completed run like `original` that has these trials, and returns its id."""
    lease = await begin_copy(store, original)
    for batch in batches(trials):
        await store.record(lease, Record(trials=batch))
    await store.end(lease, RUN_STATE_COMPLETED)
    return lease.run_id
