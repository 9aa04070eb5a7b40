"""Opening the database and the artifacts, and what can go wrong with their servers."""

import asyncio
import contextlib
import sqlite3
import threading
from dataclasses import replace

import pytest
import sqlalchemy as sa
import structlog.testing

from proctor.errors import BadInput, DataLoss, NotFound, NotReady, Unavailable
from proctor.scheduler.storage.opening import open_artifacts, open_database
from proctor.scheduler.storage.store import Store
from proctor.scheduler.storage.tables import runs
from proctor.settings import Settings
from proctor.v1.run_pb2 import Run, RunSpec
from proctor_supervisor.archive import Entry
from tests.support.services import served
from tests.support.storage import postgres_server
from tests.support.web import dead_port


async def test_a_newer_store_is_refused_untouched(tmp_path, new_storage):
    settings = Settings(home=tmp_path, **new_storage())
    with contextlib.closing(await open_database(settings)) as database:
        await database.write(
            lambda c: c.execute(sa.text("UPDATE alembic_version SET version_num=9"))
        )
        with pytest.raises(NotReady, match="newer Proctor"):
            await open_database(settings)
        assert (
            await database.read(lambda c: c.scalar(sa.text("SELECT * FROM alembic_version"))) == "9"
        )


async def test_a_damaged_store_is_named(tmp_path):
    (tmp_path / "proctor.db").write_text("not a database" * 100)
    with pytest.raises(NotReady, match=r"proctor\.db: file is not a database"):
        await open_database(Settings(home=tmp_path))


async def test_a_damaged_artifact_is_noticed_and_an_upload_mends_it(tmp_path, new_storage):
    artifacts = await open_artifacts(Settings(home=tmp_path, **new_storage()))
    digest = artifacts.put(b"data")
    artifacts._blobs.write(f"{digest[:2]}/{digest}", Entry(b"rot"))
    with pytest.raises(DataLoss):
        artifacts.get(digest)
    assert artifacts.get(artifacts.put(b"data")) == b"data"
    assert artifacts.get(artifacts.put(b"")) == b""
    with pytest.raises(NotFound):
        artifacts.get("0" * 64)


def test_replicas_that_start_at_once_migrate_once(proctor, postgres):
    url = postgres.new_database()
    commands = [proctor.start("runs", PROCTOR_DATABASE_URL=url) for _ in range(3)]
    assert [command.wait() for command in commands] == [0, 0, 0]


async def test_a_wrong_database_setting_is_named_without_its_password(postgres):
    url = postgres.new_database()
    with dead_port() as port:
        for wrong, kind, cause in [
            (url.replace("ss@", "ss-typo@"), NotReady, "password authentication failed"),
            (f"{url}x", NotReady, "does not exist"),
            (url.replace(f":{postgres.port}/", f":{port}/"), Unavailable, "Connection refused"),
            (url.replace("%40", "@"), BadInput, "percent-encoded"),
            (url.replace("postgresql", "mysql"), BadInput, "must look like postgresql://"),
            ("the-store", BadInput, "must look like postgresql://"),
        ]:
            with pytest.raises(kind, match=cause) as raised:
                await open_database(Settings(database_url=wrong, embedded=True))
            assert "the-store" not in str(raised.value)


async def test_a_database_must_be_able_to_hold_any_name(postgres):
    plain, western = (
        postgres.new_database(f"ENCODING {name} LOCALE 'C' TEMPLATE template0")
        for name in ("SQL_ASCII", "LATIN1")
    )
    with contextlib.closing(await open_database(Settings(database_url=plain))) as database:
        store = Store(database, lease_seconds=600)
        await store.create(Run(id="\u732b"), RunSpec(), "", "")
        assert (await store.find("\u732b")).id == "\u732b"
    with pytest.raises(NotReady, match="in the encoding UTF8"):
        await open_database(Settings(database_url=western))


async def test_a_wrong_bucket_setting_is_named_without_its_key(s3, monkeypatch):
    settings = Settings(artifacts_url=s3.new_prefix(), embedded=True)
    with pytest.raises(BadInput, match="must look like s3://"):
        await open_artifacts(Settings(artifacts_url="/a/folder"))
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    with pytest.raises(NotReady, match=r"artifacts: s3://proctor/\w+: .*signature") as raised:
        await open_artifacts(settings)
    assert "a-wrong-secret" not in str(raised.value)
    with dead_port() as port:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{port}")
        with pytest.raises(Unavailable, match=str(port)):
            await open_artifacts(settings)


async def test_a_crash_of_postgres_is_an_outage_and_loses_nothing():
    with postgres_server() as server:
        settings = Settings(database_url=server.new_database(), embedded=True)
        with contextlib.closing(await open_database(settings)) as database:
            store = Store(database, lease_seconds=600)
            await store.create(Run(id="a"), RunSpec(), "", "")
            server.stop()
            with pytest.raises(Unavailable, match="the store failed: postgresql://"):
                await store.find("a")
            newcomer = asyncio.create_task(open_database(replace(settings, embedded=False)))
            await asyncio.sleep(0.5)
            await asyncio.to_thread(server.start)
            (await newcomer).close()
            assert (await store.find("a")).id == "a"


async def hidden_details(call):
    """Returns what the server logs about a fault, of which its client is told only the kind."""
    with (
        structlog.testing.capture_logs() as lines,
        pytest.raises((Unavailable, NotReady)) as raised,
    ):
        await call
    assert str(raised.value) == f"{lines[-1]['event']}; the server's log has the details"
    assert not set(str(raised.value)) & set("/:")
    return lines[-1]["cause"]


async def test_only_a_servers_log_says_where_its_files_are(tmp_path):
    async with served(tmp_path, ["scheduler"]) as connect:
        with contextlib.closing(sqlite3.connect(tmp_path / "proctor.db")) as connection:
            connection.execute("DROP TABLE runs")
        assert str(tmp_path) in await hidden_details(connect().client.get_run("latest"))
        (tmp_path / "artifacts").rename(tmp_path / "moved")
        (tmp_path / "artifacts").symlink_to(tmp_path / "unmounted/disk")
        assert str(tmp_path) in await hidden_details(connect().client.artifacts.put(b"data"))


@pytest.mark.slow
async def test_only_a_servers_log_says_where_its_database_and_bucket_are(tmp_path, postgres, s3):
    storage = {"database_url": postgres.new_database(), "artifacts_url": s3.new_prefix()}
    async with served(tmp_path, ["scheduler"], **storage) as connect:
        with postgres.stopped():
            assert str(postgres.port) in await hidden_details(connect().client.get_run("latest"))
        with s3.stopped():
            assert "s3://proctor/" in await hidden_details(connect().client.artifacts.put(b"data"))


async def test_a_replica_that_freezes_in_mid_write_blocks_no_takeover(postgres):
    settings = Settings(database_url=postgres.new_database(), lease_seconds=0.5)
    locked, thawed = threading.Event(), threading.Event()

    def freeze(connection):
        connection.execute(runs.update().values(finished_trials=7))
        locked.set()
        thawed.wait(60)

    with contextlib.closing(await open_database(settings)) as database:
        store = Store(database, lease_seconds=0)
        await store.create(Run(id="a"), RunSpec(), "", "")
        frozen = asyncio.create_task(database.write(freeze))
        await asyncio.to_thread(locked.wait)
        assert [lease.epoch for lease in await store.claim()] == [2]
        thawed.set()
        with pytest.raises(Unavailable):
            await frozen
        assert (await store.find("a")).finished_trial_count == 0
