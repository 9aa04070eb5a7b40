"""What each version of the store holds opens whole. `make freeze` adds the newest one's samples."""

import contextlib
import json
import subprocess

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from proctor.scheduler.storage import tables
from proctor.scheduler.storage.database import MIGRATIONS
from proctor.scheduler.storage.opening import open_database
from proctor.settings import Settings
from proctor.v1.scheduler_pb2 import RetryRunRequest
from tests.compatibility.make_samples import SAMPLES
from tests.support.services import embedded

VERSIONS = sorted(path.name[:4] for path in MIGRATIONS.glob("versions/0*.py"))


def known_of(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        return {key: known_of(now[key], then[key]) for key in then}
    if isinstance(then, list):
        return [known_of(*pair) for pair in zip(now, then, strict=True)]
    return now


@pytest.mark.parametrize("storage", ["sqlite", "postgres"])
@pytest.mark.parametrize("version", VERSIONS)
async def test_a_stored_sample_opens_whole(version, storage, tmp_path, request, provider):
    subprocess.check_call(["tar", "-xf", SAMPLES / f"{version}-{storage}.tar.xz"], cwd=tmp_path)  # noqa: ASYNC221
    url = request.getfixturevalue("postgres").new_database() if storage == "postgres" else ""
    if url:
        subprocess.check_call(["pg_restore", "--dbname", url, tmp_path / "proctor.dump"])  # noqa: ASYNC221
    reports = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert {report["run"]["kind"] for report in reports} == {"suite", "rubric", "evolvability"}

    async with embedded(tmp_path, database_url=url) as services:
        client = services.client
        for path in tmp_path.glob("artifacts/??/*"):
            assert await client.artifacts.get(path.name) == path.read_bytes()
        for then in reports:
            run = await client.get_run(then["run"]["id"])
            now = json.loads(await client.report(run.id, "json"))
            for part in ("run", "trials"):
                assert known_of(now[part], then[part]) == then[part]
            assert now["summaries"][0]["mean_score"] == then["summaries"][0]["mean_score"]
            assert run.id in await client.report(run.id, "html")
            assert (await services.finish(run))[0] == run
            if run.kind == "evolvability":
                again = await client.retry_run(RetryRunRequest(run_id=run.id))
                (_, retried), (_, stored) = await services.finish(again), await services.finish(run)
                for new, old in zip(retried, stored, strict=True):
                    old.fixed_program = new.fixed_program
                    for attempt in old.attempts:
                        attempt.update = 1  # or it would not be pooled with a repeated attempt
                assert retried == stored

    with contextlib.closing(
        await open_database(Settings(home=tmp_path, database_url=url))
    ) as store:
        drift = await store.read(
            lambda link: compare_metadata(MigrationContext.configure(link), tables.metadata)
        )
    assert drift == []
