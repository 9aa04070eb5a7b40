"""PostgreSQL behind PgBouncer in transaction mode, where no two transactions share a session."""

import asyncio
import contextlib
import subprocess
import threading
from collections import Counter

import pytest

from proctor.errors import Unavailable
from proctor.scheduler.storage.opening import open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.tables import runs
from proctor.settings import Settings
from proctor.v1.run_pb2 import Run, RunSpec
from tests.compatibility.make_samples import SAMPLES
from tests.support.command import eventually
from tests.support.folders import write
from tests.support.provider import Say
from tests.support.storage import pgbouncer_server, postgres_server
from tests.support.web import free_port

pytestmark = pytest.mark.slow
POOL_SIZE = 2


@pytest.fixture(scope="module")
def pgbouncer(postgres):
    with pgbouncer_server(postgres, POOL_SIZE) as server:
        yield server


def test_a_second_scheduler_finishes_a_run_and_asks_nothing_twice(proctor, pgbouncer, provider):
    killed = threading.Event()

    def answer(request):
        if request.prompt.startswith("late"):
            killed.wait(60)
        return Say()

    provider.otherwise = answer
    questions = [f"{when}{number}" for when in ("early", "late") for number in range(40)]
    rows = "".join(f"{question},hello\n" for question in questions)
    write(proctor.folder, {"cases.csv": f"input,expected\n{rows}"})
    address = f"127.0.0.1:{free_port()}"
    proctor.environment |= {
        "PROCTOR_DATABASE_URL": pgbouncer.new_database(),
        "PROCTOR_LEASE_SECONDS": "3",
        "PROCTOR_RUNNER": proctor.serve("runner", "--scheduler", address).address,
    }
    owner, other = proctor.serve(), proctor.serve(listen=address)
    run = "run", "cases.csv", "--agent", "openai:gpt-5.4-mini", "--budget", 100, "--detach"
    proctor(*run, "--server", owner.address)
    eventually(lambda: any(each.prompt.startswith("late") for each in provider.requests), 30)
    owner.kill()
    other.wait_for("taking over")
    killed.set()
    report = proctor.json("watch", "latest", "--server", address)
    assert [trial["number"] for trial in report["trials"]] == list(range(1, 81))
    assert report["summaries"][0]["passed"] == 80
    assert Counter(each.prompt for each in provider.requests) == Counter(questions)
    proctor("delete", "latest", "--server", address)


async def test_replicas_that_start_at_once_migrate_a_released_store(pgbouncer, postgres, tmp_path):
    url = pgbouncer.new_database()
    direct = url.replace(f":{pgbouncer.port}/", f":{postgres.port}/")
    subprocess.check_call(["tar", "-xf", SAMPLES / "0002-postgres.tar.xz"], cwd=tmp_path)  # noqa: ASYNC221
    subprocess.check_call(["pg_restore", "--dbname", direct, tmp_path / "proctor.dump"])  # noqa: ASYNC221
    starting = (open_database(Settings(database_url=url)) for _ in range(POOL_SIZE + 2))
    for database in await asyncio.gather(*starting):
        with contextlib.closing(database):
            store = Store(database, lease_seconds=600)
            listings = [await store.newest(None) for _ in range(10)]
            assert {len(each) for each in listings} == {len(list(tmp_path.glob("*.json")))}


@pytest.mark.parametrize("transaction", ["read", "write"])
async def test_a_frozen_replica_gives_up_the_whole_pool(pgbouncer, transaction):
    settings = Settings(database_url=pgbouncer.new_database(), lease_seconds=0.5)
    holding, thawed = threading.Barrier(POOL_SIZE + 1), threading.Event()

    def freeze(connection):
        connection.execute(runs.select())
        holding.wait(30)
        thawed.wait(30)

    with contextlib.closing(await open_database(settings)) as database:
        store = Store(database, lease_seconds=0)
        await store.create(Run(id="a"), RunSpec(), "", "")
        begin = getattr(database, transaction)
        frozen = asyncio.gather(*(begin(freeze) for _ in range(POOL_SIZE)), return_exceptions=True)
        await asyncio.to_thread(holding.wait, 30)
        assert [lease.epoch for lease in await store.claim()] == [2]
        thawed.set()
        assert Unavailable in map(type, await frozen)  # the claim did not outwait them


async def test_a_scheduler_waits_for_the_postgres_behind_pgbouncer():
    with postgres_server() as postgres, pgbouncer_server(postgres, POOL_SIZE) as pgbouncer:
        url = pgbouncer.new_database()
        with postgres.stopped(), pytest.raises(Unavailable):  # a server tries again after this
            await open_database(Settings(database_url=url, embedded=True))
        (await open_database(Settings(database_url=url))).close()
