import time

import pytest

from proctor.errors import NotFound, NotReady
from proctor.scheduler.storage.opening import open_artifacts
from proctor.settings import Settings
from proctor.v1.agent_pb2 import Agent
from proctor.v1.scheduler_pb2 import RetryRunRequest
from tests.support.folders import BUILDS, EXTENDS
from tests.support.provider import MINI, Say
from tests.support.services import SUITE_SERVICES, embedded

HELLO = [{"input": "hi", "expect": "hello"}]


@pytest.fixture
async def place(tmp_path, new_storage):
    settings = {"home": tmp_path, **new_storage()}
    artifacts = await open_artifacts(Settings(**settings))
    return settings, lambda: set(artifacts.digests())


async def test_deleting_frees_just_what_nothing_else_refers_to(place):
    settings, stored = place
    async with embedded(**settings) as services:
        client, extends = services.client, await services.script("extends", EXTENDS)
        kept, _ = await services.run(await services.spec([Agent(reference={})], [extends]))
        page, of_kept = await client.report(kept.id, "html"), stored()
        own = await services.script("own", f"{BUILDS}echo more > extra")
        gone, _ = await services.run(await services.spec([own], [extends]))
        of_gone = stored() - of_kept
        upload = await client.artifacts.put(b"for a run that is about to be created")

        before, done = stored(), await client.delete_run(gone.id[:6])
        assert (done.run_id, done.freed_artifacts) == (gone.id, len(before - stored()))
        assert own.script.script_digest in of_gone
        assert not stored() & of_gone
        with pytest.raises(NotFound):
            await client.get_run(gone.id)
        assert await client.report(kept.id, "html") == page
        again, (trial,) = await services.finish(
            await client.retry_run(RetryRunRequest(run_id=kept.id))
        )
        assert trial.score == 9
        for run in (kept, again):
            await client.delete_run(run.id)
        assert stored() == {upload}


async def test_an_unfinished_run_and_all_that_it_may_use_stay(place, provider):
    settings, stored = place
    async with embedded(services=SUITE_SERVICES, **settings) as services:
        ended, _ = await services.run(await services.suite(HELLO * 2, [Agent(model=MINI)]))
        provider.otherwise = lambda _: Say(delay=60)
        going = await services.client.create_run(await services.suite(HELLO, [Agent(model=MINI)]))
        before = stored()
        with pytest.raises(NotReady, match="has not ended"):
            await services.client.delete_run(going.id)
        await services.client.delete_run(ended.id)
        assert stored() == before


async def test_retention_takes_old_runs_and_uploads_that_no_run_used(place, provider, monkeypatch):
    settings, stored = place
    async with embedded(services=SUITE_SERVICES, **settings) as services:
        run, _ = await services.run(await services.suite(HELLO, [Agent(model=MINI)]))
        await services.client.artifacts.put(b"never used")
    (page := settings["home"] / f"reports/{run.id}.html").parent.mkdir()
    page.touch()
    now = time.time()
    for days, runs, artifacts in (6, 1, 2), (8, 0, 0):
        monkeypatch.setattr(time, "time", lambda days=days: now + days * 86_400)
        async with embedded(services=["scheduler"], retention_days=7, **settings) as services:
            assert len([each async for each in services.client.runs()]) == runs == page.exists()
        assert len(stored()) == artifacts


async def test_nothing_is_freed_where_another_store_keeps_its_artifacts(
    tmp_path, postgres, provider
):
    for url in ("", postgres.new_database()):
        async with embedded(tmp_path, SUITE_SERVICES, database_url=url) as services:
            run, _ = await services.run(await services.suite(HELLO, [Agent(model=MINI)]))
            if url:
                assert (await services.client.delete_run(run.id)).freed_artifacts == 0
                assert await services.client.artifacts.get(run.spec.benchmark.digest)
